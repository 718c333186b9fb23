# What the API server does with an object beyond storing it. Type names are those of kubernetes-types.json.
#
# Each type has a list of clauses, which apply in order:
#   when       the clause holds only if each field has one of these values
#   default    values for absent fields
#   clear      fields that the server drops
#   allocated  fields that keep their value when a write leaves them out
#   forbid, require, atMostOne, exactlyOne, immutable   what the server refuses
#   uniqueNames  lists whose items must differ in name
version: 1

# Kinds whose defaults are all below. In any other, a field that Git lacks may be a default.
complete:
  [ClusterRole, ClusterRoleBinding, ConfigMap, CronJob, DaemonSet, Deployment, Ingress, PodDisruptionBudget, Role,
   RoleBinding, Secret, Service, ServiceAccount, StatefulSet]

types:
  admissionregistration.v1.MutatingWebhook:
    - default: &webhook
        {failurePolicy: Fail, matchPolicy: Equivalent, timeoutSeconds: 10, namespaceSelector: {}, objectSelector: {}}
    - default: {reinvocationPolicy: Never}
  admissionregistration.v1.ValidatingWebhook: [{default: *webhook}]
  admissionregistration.v1.RuleWithOperations: [{default: {scope: "*"}}]
  admissionregistration.v1.ServiceReference: [{default: {port: 443}}]

  apps.v1.DeploymentSpec:
    - {default: {replicas: 1, revisionHistoryLimit: 10, progressDeadlineSeconds: 600}, immutable: [selector]}
  apps.v1.DeploymentStrategy:
    - default: {type: RollingUpdate}
    - {when: {type: [RollingUpdate]}, default: {rollingUpdate: {}}}
    - {when: {type: [Recreate]}, forbid: [rollingUpdate]}
  apps.v1.RollingUpdateDeployment: [{default: {maxSurge: 25%, maxUnavailable: 25%}}]
  apps.v1.DaemonSetSpec: [{default: {revisionHistoryLimit: 10}, immutable: [selector]}]
  apps.v1.DaemonSetUpdateStrategy:
    - default: {type: RollingUpdate}
    - {when: {type: [RollingUpdate]}, default: {rollingUpdate: {}}}
  apps.v1.RollingUpdateDaemonSet: [{default: {maxSurge: 0, maxUnavailable: 1}}]
  apps.v1.StatefulSetSpec:
    - default:
        {replicas: 1, revisionHistoryLimit: 10, podManagementPolicy: OrderedReady, persistentVolumeClaimRetentionPolicy: {}}
      immutable: [selector, serviceName, podManagementPolicy, volumeClaimTemplates]
  apps.v1.StatefulSetUpdateStrategy:
    - {when: {type: [null]}, default: {type: RollingUpdate, rollingUpdate: {}}}
    - {when: {type: [OnDelete]}, forbid: [rollingUpdate]}
  apps.v1.RollingUpdateStatefulSetStrategy: [{default: {partition: 0}}]
  apps.v1.StatefulSetPersistentVolumeClaimRetentionPolicy: [{default: {whenDeleted: Retain, whenScaled: Retain}}]

  autoscaling.v2.HorizontalPodAutoscalerSpec:
    - default:
        minReplicas: 1
        metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]
  batch.v1.CronJobSpec:
    - default: {concurrencyPolicy: Allow, suspend: false, successfulJobsHistoryLimit: 3, failedJobsHistoryLimit: 1}

  core.v1.PodSpec:
    - default:
        {dnsPolicy: ClusterFirst, restartPolicy: Always, schedulerName: default-scheduler, securityContext: {},
         terminationGracePeriodSeconds: 30}
  core.v1.Container:
    - default: {terminationMessagePath: /dev/termination-log, terminationMessagePolicy: File}
      require: [image]
      uniqueNames: [ports]
  core.v1.ContainerPort: [{default: {protocol: TCP}}]
  core.v1.EnvVar: [{atMostOne: [value, valueFrom]}]
  core.v1.EnvVarSource: [{exactlyOne: [configMapKeyRef, fieldRef, fileKeyRef, resourceFieldRef, secretKeyRef]}]
  core.v1.ObjectFieldSelector: [{default: {apiVersion: v1}}]
  core.v1.Probe:
    - default: {timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3}
      exactlyOne: [exec, grpc, httpGet, tcpSocket]
  core.v1.LifecycleHandler: [{exactlyOne: [exec, httpGet, sleep, tcpSocket]}]
  core.v1.HTTPGetAction: [{default: {path: /, scheme: HTTP}}]
  core.v1.GRPCAction: [{default: {service: ""}}]
  core.v1.SecurityContext: [{when: {allowPrivilegeEscalation: [false], privileged: [true]}, forbid: [privileged]}]
  core.v1.Volume:
    - atMostOne:
        [configMap, csi, downwardAPI, emptyDir, ephemeral, hostPath, image, nfs, persistentVolumeClaim, projected, secret]
  core.v1.ConfigMapVolumeSource: [{default: &mode {defaultMode: 420}}]
  core.v1.SecretVolumeSource: [{default: *mode}]
  core.v1.DownwardAPIVolumeSource: [{default: *mode}]
  core.v1.ProjectedVolumeSource: [{default: *mode}]
  core.v1.HostPathVolumeSource: [{default: {type: ""}}]
  core.v1.ServiceAccountTokenProjection: [{default: {expirationSeconds: 3600}}]

  core.v1.ConfigMap: [{when: {immutable: [true]}, immutable: [data, binaryData, immutable]}]
  core.v1.Secret: [{default: {type: Opaque}}]
  core.v1.NamespaceSpec: [{allocated: [finalizers]}]
  core.v1.PersistentVolumeClaim: [{default: {apiVersion: v1, kind: PersistentVolumeClaim}, clear: [status]}]
  core.v1.PersistentVolumeClaimSpec:
    - {default: {volumeMode: Filesystem}, immutable: [accessModes, selector, storageClassName, volumeMode, volumeName]}
  core.v1.ServiceSpec:
    - default: {type: ClusterIP, sessionAffinity: None}
    - when: {type: [ClusterIP, NodePort, LoadBalancer]}
      default: {internalTrafficPolicy: Cluster}
      allocated: [clusterIP, clusterIPs, ipFamilies, ipFamilyPolicy]
      immutable: [clusterIP]
      uniqueNames: [ports]
    - {when: {type: [NodePort, LoadBalancer]}, default: {externalTrafficPolicy: Cluster}}
    - {when: {type: [ClusterIP], externalIPs: [null]}, clear: [externalTrafficPolicy]}
    - {when: {type: [LoadBalancer]}, default: {allocateLoadBalancerNodePorts: true}, allocated: [healthCheckNodePort]}
    - when: {type: [ClusterIP, NodePort]}
      clear: [allocateLoadBalancerNodePorts, healthCheckNodePort, loadBalancerClass]
      forbid: [loadBalancerSourceRanges]
    - {when: {sessionAffinity: [None]}, clear: [sessionAffinityConfig]}
    - {when: {sessionAffinity: [ClientIP]}, default: {sessionAffinityConfig: {}}}
  core.v1.SessionAffinityConfig: [{default: {clientIP: {}}}]
  core.v1.ClientIPConfig: [{default: {timeoutSeconds: 10800}}]
  core.v1.ServicePort: [{default: {protocol: TCP}, allocated: [nodePort]}]

  networking.v1.IngressBackend: [{atMostOne: [resource, service]}]
  networking.v1.NetworkPolicyPort: [{default: {protocol: TCP}}]
  policy.v1.PodDisruptionBudgetSpec: [{atMostOne: [minAvailable, maxUnavailable]}]

  rbac.v1.ClusterRoleBinding: [{immutable: [roleRef]}]
  rbac.v1.RoleBinding: [{immutable: [roleRef]}]
  rbac.v1.RoleRef: [{default: {apiGroup: rbac.authorization.k8s.io}}]
  rbac.v1.Subject: [{when: {kind: [User, Group]}, default: {apiGroup: rbac.authorization.k8s.io}}]
  storage.v1.StorageClass:
    - default: {reclaimPolicy: Delete, volumeBindingMode: Immediate}
      immutable: [parameters, provisioner, reclaimPolicy, volumeBindingMode]
