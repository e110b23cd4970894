# shellcheck shell=bash
eval "$(yarnscale completion bash)"
