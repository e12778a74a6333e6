# The first process of the node's namespaces. It has no privilege outside them.
set -euo pipefail
here=$PWD
export PATH=$here/programs/usr/bin:$here/programs/usr/sbin:/usr/sbin:/usr/bin
hostname node
for place in /run /var/log /var/lib /opt; do
  mount -t tmpfs tmpfs $place
done
mount --make-rshared /
cp -r programs/usr/lib/cni /opt/cni
mkdir /run/cni
cp bridge.conflist /run/cni

# With no kube-proxy, the API server itself listens on the first Service address.
ip link set lo up
ip address add 10.0.0.1/32 dev lo

containerd --config containerd.toml >containerd.log 2>&1 &
for each in *.image; do
  ctr --connect-timeout 30s --namespace k8s.io images import "$each"
done
touch started

until [ -e kubeconfig ]; do sleep 0.2; done
kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip 10.0.0.1 >kubelet.log 2>&1 &
wait
