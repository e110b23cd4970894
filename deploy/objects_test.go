//go:build deploy

package deploy_test

// object holds the fields that the tests read, of any kind of Kubernetes object.
type object struct {
	Kind     string
	Metadata struct {
		Name, UID           string
		DeletionTimestamp   string `yaml:"deletionTimestamp"`
		Labels, Annotations map[string]string
	}
	Data map[string]string
	Spec struct {
		podSpec    `yaml:",inline"`
		ruleGroups `yaml:",inline"`
		Template   struct{ Spec podSpec }
		Selector   struct {
			MatchLabels map[string]string `yaml:"matchLabels"`
		}
		Ports     []struct{ Name string }
		Endpoints []struct{ Port string }
		Ingress   []struct{}
	}
	Status struct{ Phase string }
}

type podSpec struct {
	RestartPolicy      string `yaml:"restartPolicy"`
	ServiceAccountName string `yaml:"serviceAccountName"`
	Containers         []container
	Volumes            []volume
}

type container struct {
	Args  []string
	Ports []struct {
		Name          string
		ContainerPort int `yaml:"containerPort"`
	}
	VolumeMounts []struct {
		Name      string
		MountPath string `yaml:"mountPath"`
		SubPath   string `yaml:"subPath"`
	} `yaml:"volumeMounts"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
}

type probe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

type volume struct {
	Name      string
	ConfigMap struct{ Name string } `yaml:"configMap"`
	Claim     struct {
		Name string `yaml:"claimName"`
	} `yaml:"persistentVolumeClaim"`
}
