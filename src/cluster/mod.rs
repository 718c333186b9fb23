//! Reading clusters through kube.
