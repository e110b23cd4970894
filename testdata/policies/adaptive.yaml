# The adaptive algorithm, within the same bounds as basic.yaml.
workerConfig:
  minInstances: 2
  maxInstances: 2
secondaryWorkerConfig:
  maxInstances: 120
adaptiveAlgorithm:
  waitCost: 10 # one job waiting for an hour costs as much as 10 node-hours
