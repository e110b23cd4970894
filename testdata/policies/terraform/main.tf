# A module that serves as both --policy and --cluster.

variable "max_workers" {
  type    = number
  default = 60
}

locals {
  region    = "europe-west4"
  primaries = 2
}

resource "google_dataproc_autoscaling_policy" "etl" {
  policy_id = "etl"
  location  = local.region

  worker_config {
    min_instances = local.primaries
    max_instances = local.primaries
  }

  secondary_worker_config {
    max_instances = var.max_workers - local.primaries
  }

  basic_algorithm {
    cooldown_period = "240s"

    yarn_config {
      scale_up_factor               = 0.5
      scale_down_factor             = 1
      graceful_decommission_timeout = "3600s"
    }
  }
}

resource "google_dataproc_cluster" "etl" {
  name   = "etl"
  region = local.region

  cluster_config {
    worker_config {
      num_instances = local.primaries
      machine_type  = "n2-standard-16"
    }

    preemptible_worker_config {
      num_instances  = 18
      preemptibility = "SPOT"
    }
  }
}
