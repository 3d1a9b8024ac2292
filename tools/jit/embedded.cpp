// Holds the background compiler's executable, so that a program needs no file beside it.
#include <cstddef>
#include <string_view>

asm(".pushsection .rodata.futhark_rt_compiler, \"a\"\n"
    "futhark_rt_compiler_begin: .incbin \"" FUTHARK_RT_COMPILER_FILE
    "\"\n"
    "futhark_rt_compiler_end:\n"
    ".popsection");

extern "C" [[gnu::visibility("hidden")]] const char futhark_rt_compiler_begin[];
extern "C" [[gnu::visibility("hidden")]] const char futhark_rt_compiler_end[];

namespace futhark_rt::core::adapt {

std::string_view compiler_executable() { return {futhark_rt_compiler_begin, futhark_rt_compiler_end}; }

}  // namespace futhark_rt::core::adapt
