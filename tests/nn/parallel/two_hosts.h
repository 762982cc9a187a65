#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <unistd.h>

#include "tests/samples/process.h"

namespace copse {

/// Two network namespaces with a host name each, joined by a cable and to nothing else.
class TwoHosts {
 public:
  /// It puts a script in `folder`.
  explicit TwoHosts(std::filesystem::path folder) : folder_(std::move(folder)) {
    // It stands in for `ssh HOST COMMAND`.
    write_file(enter_, R"(#!/bin/sh
host=$1; shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
)");
    permissions(enter_, std::filesystem::perms::owner_all);
    exist_ = shell(R"(
      ip netns add $A; ip netns add $B
      ip -n $A link add wire type veth peer name wire netns $B
      ip -n $A address add 192.0.2.1/24 dev wire; ip -n $B address add 192.0.2.2/24 dev wire
      for host in $A $B; do ip -n $host link set lo up; ip -n $host link set wire up; done
      ./enter $A true)")
                 .status == 0;
  }
  TwoHosts(const TwoHosts&) = delete;
  TwoHosts& operator=(const TwoHosts&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): a test that cannot start a shell may as well end.
  ~TwoHosts() { shell("ip netns delete $A; ip netns delete $B"); }

  bool exist() const { return exist_; }
  /// A command line that starts Open MPI's launcher on the first, with a slot on each.
  std::string launch(const std::string& mpirun) const {
    return fmt::format(
        R"(ip netns exec {0} unshare --uts sh -c 'hostname {0}; exec "$@"' sh {2} --host {0},{1} )"
        "--mca plm_rsh_agent {3} --mca if_base_do_not_resolve 1 --mca btl self,tcp "
        "--mca btl_tcp_if_include wire --mca oob_tcp_if_include wire --map-by node ",
        first_, second_, mpirun, enter_.string());
  }
  /// How many the first has sent.
  std::int64_t bytes_on_wire() const {
    return std::stoll(shell("ip netns exec $A cat /sys/class/net/wire/statistics/tx_bytes").out);
  }

 private:
  Outcome shell(const char* script) const {
    return Process("env", fmt::format("A={} B={} sh -ec '{}'", first_, second_, script), folder_)
        .finish();
  }

  std::filesystem::path folder_, enter_ = folder_ / "enter";
  std::string first_ = fmt::format("copse-{}-a", ::getpid());
  std::string second_ = fmt::format("copse-{}-b", ::getpid());
  bool exist_ = false;
};

}  // namespace copse
