# Programs that write to Flux's objects, by the name that they leave in managedFields. The first match holds.
# `benign` fields are no drift when that program adds them and Git does not set them. `*` stands for any text.
version: 1

# For every controller, and for programs that are not listed.
benign: [".metadata.*", "*.caBundle"]

managers:
  - {name: kubectl*, role: person}
  - {name: k9s, role: person}
  - {name: node-fetch, role: person, title: Lens}
  - {name: Mozilla, role: person, title: a browser}
  - {name: headlamp*, role: person, title: Headlamp}
  - {name: dashboard*, role: person, title: the Kubernetes Dashboard}
  - {name: flux-client-side-apply*, role: deliberate, benign: [.metadata.annotations.reconcile.fluxcd.io/*]}
  # Bootstrap applies Flux's own manifests under this name before a Kustomization takes them on.
  - {name: flux, role: person, title: the Flux CLI, benign: ["*"]}

  - {name: tanka, role: deployer}
  - {name: helm, role: deployer, title: the Helm CLI}
  - {name: Terraform, role: deployer}
  - {name: HashiCorp, role: deployer, title: Terraform}
  - {name: terraform-provider-*, role: deployer, title: Terraform}
  - {name: pulumi-*, role: deployer, title: Pulumi}
  - {name: argocd-*, role: continuous-deployer, title: Argo CD}

  - name: vault-secrets-operator
    role: controller
    title: Vault Secrets Operator
    benign: ["*.vso.secrets.hashicorp.com/restartedAt", ".spec.restartAt", ".data.*"]
  - name: Reloader
    role: controller
    benign:
      ['*.env[name="STAKATER_*', "*.reloader.stakater.com/last-reloaded-from", ".spec.restartAt", ".spec.paused"]
  - {name: kube-controller-manager, role: controller, benign: ["*"]}
  - {name: kube-scheduler, role: controller, benign: ["*"]}
  - {name: kube-apiserver, role: controller, benign: ["*"]}
  - {name: clusterrole-aggregation-controller, role: controller, benign: [.rules]}
  - {name: keda*, role: controller, title: KEDA, benign: ["*"]}
  - {name: cert-manager*, role: controller, title: cert-manager, benign: ["*"]}
  - {name: cainjector, role: controller, title: cert-manager}
  - {name: pilot-discovery, role: controller, title: Istio, benign: ["*.failurePolicy"]}
  - {name: admissionsenforcer, role: controller, title: AKS, benign: ["*.namespaceSelector"]}
  - {name: flagger, role: controller, title: Flagger, benign: [.spec.replicas]}
  - {name: rollouts-controller, role: controller, title: Argo Rollouts, benign: ["*"]}
  - {name: external-secrets*, role: controller, title: External Secrets, benign: [".data.*"]}
  - {name: externalsecrets.external-secrets.io/*, role: controller, title: External Secrets, benign: [".data.*"]}
  - {name: flux-operator, role: controller, title: the Flux Operator, benign: ["*"]}
  - {name: gotk-*, role: controller, benign: ["*"]}
  - {name: helm-controller, role: controller, benign: ["*"]}
  - {name: kustomize-controller, role: controller, benign: ["*"]}
