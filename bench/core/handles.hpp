#pragma once

// Owners of what the operating system hands out.

#include <dlfcn.h>
#include <unistd.h>

#include <new>
#include <optional>
#include <string>
#include <utility>

#include "core/error.hpp"

namespace busgauge {

// The one owner of a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// A library loaded at run time. It is never unloaded: CUDA and RDMA libraries leave threads and exit handlers
// behind.
class SharedLibrary {
 public:
  static std::optional<SharedLibrary> if_present(const std::string& name) {
    const SharedLibrary library(name, std::nothrow);
    return library.handle_ != nullptr ? std::optional(library) : std::nullopt;
  }

  // As if it had been linked: its plugins see its symbols, and a preloaded library's take their place.
  static std::optional<SharedLibrary> global_if_present(const std::string& name) {
    if (::dlopen(name.c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr) return std::nullopt;
    return SharedLibrary(name, ::dlopen(nullptr, RTLD_LAZY));
  }

  explicit SharedLibrary(const std::string& name) : SharedLibrary(name, std::nothrow) {
    if (handle_ == nullptr) throw InputError("cannot load {}: {}", name, ::dlerror());
  }

  template <class Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(::dlsym(handle_, symbol));
  }

  template <class Function>
  Function* require(const char* symbol) const {
    Function* const function = find<Function>(symbol);
    if (function == nullptr) throw InputError("{} has no {}: is it the right library?", name_, symbol);
    return function;
  }

 private:
  SharedLibrary(const std::string& name, std::nothrow_t)
      : SharedLibrary(name, ::dlopen(name.c_str(), RTLD_NOW)) {}
  SharedLibrary(std::string name, void* handle) : name_(std::move(name)), handle_(handle) {}

  std::string name_;
  void* handle_;
};

}  // namespace busgauge
