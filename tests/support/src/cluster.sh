#!/usr/bin/env bash
# A Kubernetes cluster of one node, for one test. It lives in namespaces of its own, as a user who has no rights
# outside them, and all of it ends when this script's standard input is closed.
#
#   cluster.sh enter DIR TARGET IMAGE_PATH
#
# DIR gets the logs and the kubeconfigs, and has the pipe `control`. TARGET is the workspace's target folder.
set -euo pipefail
stage=$1 dir=$2 target=$3 image_path=$4

# As the real root, the ids from here on stand for those inside. Anyone else has theirs in /etc/subuid.
readonly FIRST_ID=200000

enter() {
  ssh-keygen -q -t rsa -m PEM -N '' -f "$dir/accounts.key"
  chmod a+r "$dir/accounts.key"
  if ((EUID == 0)); then
    # The user inside may not get past the folders above it.
    mount --bind "$target" "$dir/target"
    coproc HOLDER { exec unshare --user sh -c 'echo; exec cat'; }
  else
    coproc HOLDER { exec unshare --map-root-user --map-auto sh -c 'echo; exec cat'; }
  fi
  read -r -u "${HOLDER[0]}"
  if ((EUID == 0)); then
    echo "0 $FIRST_ID 65536" | tee "/proc/$HOLDER_PID/uid_map" >"/proc/$HOLDER_PID/gid_map"
  fi
  exec 9<"/proc/$HOLDER_PID/ns/user"
  kill "$HOLDER_PID"
  exec nsenter --user=/dev/fd/9 unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc \
    bash "$dir/cluster.sh" run "$dir" "$target" "$image_path"
}

# There is no registry, so an image is imported from a folder of files.
import_image() {
  local name=$1 files=$2 path=$3 work layer
  work=$(mktemp -d -p "$state")
  tar -C "$files" -cf "$work/layer" .
  read -r layer _ < <(sha256sum "$work/layer")
  printf '{"os": "linux", "architecture": "%s", "rootfs": {"type": "layers", "diff_ids": ["sha256:%s"]},
    "config": {"Env": ["PATH=%s", "LANG=C.UTF-8"], "Cmd": ["/bin/sh", "-c", "sleep 99999"]}}' \
    "$(dpkg --print-architecture)" "$layer" "$path" >"$work/config"
  printf '[{"RepoTags": ["%s"], "Config": "config", "Layers": ["layer"]}]' "$name" >"$work/manifest.json"
  tar -C "$work" -cf - manifest.json config layer | ctr --namespace k8s.io images import --snapshotter native -
}

import_images() {
  mkdir -p tiny/bin tiny/stub hollow/{usr,etc,tmp}
  cp "$(command -v busybox)" tiny/bin/sh
  ln -s /bin/sh tiny/stub/git
  import_image test/tiny:1 tiny /bin
  import_image test/tiny:git tiny /bin:/stub
  # A pod gets this machine's /usr, which would take seconds to copy for each.
  for folder in bin sbin lib lib64; do ln -s "usr/$folder" "hollow/$folder"; done
  chmod 1777 hollow/tmp
  import_image test/agents:1 hollow "$image_path"
  import_image test/agents:no-st hollow "${image_path#*:}"
}

write_kubeconfig() {
  local user=$1 namespace=$2
  printf '{"apiVersion": "v1", "kind": "Config", "current-context": "test",
    "clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": true}}],
    "users": [{"name": "test", "user": {"token": "%s"}}],
    "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "%s"}}]}' \
    "$user" "$namespace" >"$dir/$user.kubeconfig"
}

write_settings() {
  printf '%s\n' 'admin,admin,1,system:masters' 'user,user,2' >tokens
  write_kubeconfig admin agents
  write_kubeconfig user agents
  mkdir networks
  echo '{"cniVersion": "1.0.0", "name": "none", "type": "loopback"}' >networks/none.conf
  # Without cgroups of its own, it can enforce no limits.
  cat >containerd.toml <<END
version = 2
[plugins]
"io.containerd.internal.v1.opt".path = "$state/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "test/tiny:1"
containerd.snapshotter = "native"
cni.conf_dir = "$state/networks"
disable_apparmor = true
disable_cgroup = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
END
  cat >kubelet.json <<END
{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
 "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
 "featureGates": {"KubeletInUserNamespace": true}, "failSwapOn": false, "resolvConf": "",
 "cgroupsPerQOS": false, "enforceNodeAllocatable": [], "localStorageCapacityIsolation": false,
 "evictionHard": {}, "imageGCHighThresholdPercent": 100,
 "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
 "authorization": {"mode": "AlwaysAllow"}}
END
}

start() {
  local command
  case $1 in
    etcd) command=(etcd --data-dir=etcd --unsafe-no-fsync) ;;
    containerd) command=(containerd --config=containerd.toml) ;;
    api)
      command=(kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certificates
        --token-auth-file=tokens --authorization-mode=RBAC --service-account-issuer=test
        --service-account-key-file="$dir/accounts.key" --service-account-signing-key-file="$dir/accounts.key"
        --advertise-address="$NODE" --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24
        --kubelet-preferred-address-types=InternalIP)
      ;;
    controllers) command=(kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0) ;;
    scheduler) command=(kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0) ;;
    kubelet) command=(kubelet --config=kubelet.json --kubeconfig="$KUBECONFIG" --node-ip="$NODE") ;;
  esac
  "${command[@]}" >>"$dir/$1.log" 2>&1 </dev/null &
  echo $! >"$1.pid"
}

# Each line of the pipe is `start NAME`, or a signal and a NAME.
obey() {
  local verb name
  while read -r verb name; do
    if [[ $verb == start ]]; then start "$name"; else kill -s "$verb" "$(<"$name.pid")"; fi
    touch "$dir/obeyed"
  done <>"$dir/control"
}

run() {
  local outside tools=$dir/target/test-tools/kubernetes
  read -r _ outside _ </proc/self/uid_map
  if ((outside == 0)); then
    echo "a kubelet must never run as the real root" >&2
    exit 1
  fi
  [[ -d $tools ]] || mount --bind "$target" "$dir/target"
  readonly NODE=198.51.100.1 state=/run/cluster
  export HOME=$state KUBECONFIG=$dir/admin.kubeconfig
  export PATH=$tools/env/bin:$tools/root/usr/bin:$tools/root/usr/sbin:$tools/root/bin:/usr/sbin:/usr/bin:/sbin:/bin
  for folder in /run /var/lib /var/log; do
    mount -t tmpfs -o mode=755 none "$folder"
  done
  mkdir "$state" && cd "$state"
  busybox hostname localhost
  busybox ip link set lo up
  busybox ip address add "$NODE/32" dev lo

  write_settings
  for name in etcd containerd api; do start "$name"; done
  until ctr version &>/dev/null; do sleep 0.1; done
  import_images
  until kubectl get --raw /readyz &>/dev/null; do sleep 0.2; done
  for name in kubelet controllers scheduler; do start "$name"; done
  obey &
  touch "$dir/started"
  cat >/dev/null
}

case $stage in
  enter) enter ;;
  run) run ;;
esac
