#include "support/cluster.hpp"

#include "support/process.hpp"

namespace busgauge::test {

std::string why_no_vcluster() {
  const Outcome trial = Scratch().shell(
      "hash mpirun setpriv nft && unshare --net --mount --pid --fork --mount-proc sh -ec "
      "'ip link add name va type veth peer name vb; ip link add name vc type bridge; "
      "tc qdisc add dev va root tbf rate 1mbit burst 8kb limit 8kb; nft add table ip f'");
  return trial.status == 0 ? ""
                           : "vcluster needs root, network namespaces, iproute2 and nftables: " + trial.err;
}

std::string why_no_softroce() {
  const Outcome trial =
      Scratch().shell("hash qemu-system-x86_64 busybox rdma ibv_devinfo && [ $(uname -m) = x86_64 ]");
  return trial.status == 0 ? ""
                           : "softroce needs x86-64, QEMU, busybox-static and ibverbs-utils: " + trial.err;
}

std::string inbound_firewall_on(int node) {
  return fmt::format(
      "ip netns exec node{} nft \"add table ip f; add chain ip f i {{ type filter hook input priority 0; }}; "
      "add rule ip f i iif eth0 ip saddr != 198.18.0.254 tcp flags syn / syn,ack drop\"",
      node);
}

std::string mtu_black_hole_at(int node) {
  return fmt::format("ip link set port{} mtu 1500; ip route add 198.18.0.{} dev switch mtu 1500", node,
                     node + 1);
}

}  // namespace busgauge::test
