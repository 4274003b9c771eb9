/* What hsa_api.h, hip_api.h and roctx_api.h share. */
#ifndef HSATAP_COMMON_H
#define HSATAP_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Stands in for a handle type that the installed headers lack. */
typedef struct hsatap_handle {
    uint64_t handle;
} hsatap_handle_t;

#ifdef __cplusplus
#include <cstdio>
#include <ostream>
#include <type_traits>
#include <utility>

namespace hsatap {

template <class T, class = void>
constexpr bool is_handle = false;
template <class T>
constexpr bool is_handle<T, std::enable_if_t<std::is_integral_v<decltype(T::handle)>>> = true;

template <class T, class = void>
constexpr bool has_three_sizes = false;
template <class T>
constexpr bool has_three_sizes<T, std::void_t<decltype(T::z)>> = sizeof(T) == 12;

/* Prints a call's values. It follows no pointer, so it can be used on a copy at any later time. */
class Printer {
  public:
    Printer(std::ostream& out, const char* function) : out_(out) { out_ << function << '('; }

    template <class T>
    Printer& operator()(const char* name, const T& value) {
        out_ << std::exchange(separator_, ", ") << name << '=';
        print(value);
        return *this;
    }

    std::ostream& end() { return out_ << ')'; }

    template <class T>
    std::ostream& end(uint32_t phase, const T& result) {
        end();
        if (phase != 0) out_ << " = ", print(result);
        return out_;
    }

  private:
    void print_hex(unsigned long long value) {
        char text[20];
        std::snprintf(text, sizeof text, "0x%llx", value);
        out_ << text;
    }

    template <class T>
    void print(const T& value) {
        if constexpr (std::is_pointer_v<T>) print_hex(reinterpret_cast<uintptr_t>(value));
        else if constexpr (std::is_enum_v<T>) out_ << static_cast<long long>(value);
        else if constexpr (std::is_arithmetic_v<T>) out_ << +value;
        else if constexpr (is_handle<T>) print_hex(value.handle);
        else if constexpr (has_three_sizes<T>) out_ << '{' << value.x << ", " << value.y << ", " << value.z << '}';
        else out_ << '<' << sizeof value << " bytes>";
    }

    std::ostream& out_;
    const char* separator_ = "";
};

}  // namespace hsatap
#endif

#endif
