# Dataproc's algorithm. gcloud imports this file as it is.
workerConfig:
  minInstances: 2
  maxInstances: 2
secondaryWorkerConfig:
  maxInstances: 120
basicAlgorithm:
  cooldownPeriod: 4m
  yarnConfig:
    scaleUpFactor: 0.05
    scaleDownFactor: 1.0
    gracefulDecommissionTimeout: 1h
