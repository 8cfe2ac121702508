// libibverbs is loaded at run time, as NCCL loads it, so that its absence is a fact and not a link error.
// Every handle used here is opaque.

#include <dlfcn.h>

#include <cstddef>
#include <memory>
#include <span>

#include "measure/doctor/host_facts.hpp"

namespace busgauge {
namespace {

using VerbsHandle = std::unique_ptr<void, int (*)(void*)>;

class VerbsLibrary {
 public:
  explicit operator bool() const { return library_ != nullptr; }

  template <class Function>
  Function* symbol(const char* name) const {
    return reinterpret_cast<Function*>(::dlsym(library_, name));
  }

  // `make` gives a handle or null, and `release` frees it.
  template <class... Arguments>
  VerbsHandle acquire(const char* make, const char* release, Arguments... arguments) const {
    return {symbol<void*(Arguments...)>(make)(arguments...), symbol<int(void*)>(release)};
  }

 private:
  void* library_ = ::dlopen("libibverbs.so.1", RTLD_NOW);  // never closed: its providers stay loaded
};

bool can_register_buffer(const VerbsLibrary& verbs, void* context) {
  constexpr int local_write = 1;  // IBV_ACCESS_LOCAL_WRITE
  std::vector<std::byte> buffer(trial_registration);
  const VerbsHandle domain = verbs.acquire("ibv_alloc_pd", "ibv_dealloc_pd", context);
  return domain && verbs.acquire("ibv_reg_mr", "ibv_dereg_mr", domain.get(),
                                 static_cast<void*>(buffer.data()), buffer.size(), local_write);
}

}  // namespace

VerbsFacts try_verbs() {
  const VerbsLibrary verbs;
  if (!verbs) return {};
  VerbsFacts facts{.library_loads = true};
  int count = 0;
  const std::unique_ptr<void*, void (*)(void**)> devices(
      verbs.symbol<void**(int*)>("ibv_get_device_list")(&count),
      verbs.symbol<void(void**)>("ibv_free_device_list"));
  for (void* device : std::span(devices.get(), devices ? static_cast<std::size_t>(count) : 0)) {
    const VerbsHandle context = verbs.acquire("ibv_open_device", "ibv_close_device", device);
    if (!context) continue;
    facts.opened.emplace_back(verbs.symbol<const char*(void*)>("ibv_get_device_name")(device));
    if (!facts.registers) facts.registers = can_register_buffer(verbs, context.get());
  }
  return facts;
}

}  // namespace busgauge
