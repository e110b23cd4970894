# Quick by day, cheap by night, and never more than 40 new workers at a time.
workerConfig:
  minInstances: 2
  maxInstances: 2
secondaryWorkerConfig:
  maxInstances: 120
adaptiveAlgorithm:
  waitCost: 10
maxStep:
  up: 40
schedules:
  - name: office
    days: Mon-Fri
    hours: 08:00-18:00
    timeZone: Europe/Berlin
    secondaryWorkerConfig: {minInstances: 10}
    waitCost: 30
  - name: night
    hours: 22:00-06:00
    timeZone: Europe/Berlin
    secondaryWorkerConfig: {maxInstances: 60}
    waitCost: 2
