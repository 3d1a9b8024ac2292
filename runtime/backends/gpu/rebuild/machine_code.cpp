// A cubin is an ELF file. Its section .nv_debug_line_sass is a DWARF line table, with a sequence for each
// function, that leads from the addresses in .text.FUNCTION to the lines of the PTX.
#include "backends/gpu/rebuild/machine_code.hpp"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace futhark_rt::core {
namespace {

// Throws std::out_of_range at the end of its bytes.
struct ByteReader {
  std::string_view bytes;

  std::string_view take(size_t count) {
    const std::string_view taken = bytes.substr(0, count);
    bytes = bytes.substr(count);
    return taken;
  }

  template <class T>
  T fixed() {
    T value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  int64_t leb128(bool is_signed) {
    uint64_t value = 0;
    for (int shift = 0; shift < 56; shift += 7) {
      const uint64_t byte = fixed<uint8_t>();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80)
        return static_cast<int64_t>(is_signed && byte >= 0x40 ? value - (0x80ULL << shift) : value);
    }
    throw std::out_of_range("number");
  }
};

std::string_view section_of(std::string_view elf, std::string_view name) {
  const auto file = ByteReader{elf}.fixed<Elf64_Ehdr>();
  const auto header = [&](size_t index) {
    return ByteReader{elf.substr(file.e_shoff + index * sizeof(Elf64_Shdr))}.fixed<Elf64_Shdr>();
  };
  const std::string_view names = elf.substr(header(file.e_shstrndx).sh_offset);
  for (size_t i = 0; i < file.e_shnum; ++i) {
    const Elf64_Shdr section = header(i);
    const std::string_view rest = names.substr(section.sh_name);
    if (rest.substr(0, rest.find('\0')) == name) return elf.substr(section.sh_offset, section.sh_size);
  }
  return {};
}

struct LineRow {
  int64_t address = 0;
  int64_t line = 1;
};
using LineSequence = std::vector<LineRow>;

void read_line_unit(ByteReader unit, std::vector<LineSequence>& sequences) {
  if (unit.fixed<uint16_t>() > 3) throw std::out_of_range("version");
  ByteReader header{unit.take(unit.fixed<uint32_t>())};
  const int64_t step = header.fixed<uint8_t>();
  header.take(1);
  const int64_t line_base = header.fixed<int8_t>();  // NOLINT(bugprone-signed-char-misuse): it is a number
  const int line_range = std::max<int>(header.fixed<uint8_t>(), 1);
  const int first_special = header.fixed<uint8_t>();
  const std::string_view operand_counts = header.take(static_cast<size_t>(first_special - 1));

  enum { extended, copy, advance_pc, advance_line, const_add_pc = 8, fixed_advance_pc, end_sequence = 1 };
  LineRow row;
  LineSequence rows;
  while (!unit.bytes.empty()) {
    const int code = unit.fixed<uint8_t>();
    if (code >= first_special) {
      row.address += step * ((code - first_special) / line_range);
      row.line += line_base + (code - first_special) % line_range;
      rows.push_back(row);
    } else if (code == extended) {
      if (!unit.take(static_cast<size_t>(unit.leb128(false))).starts_with(char{end_sequence})) continue;
      rows.push_back(std::exchange(row, {}));
      sequences.push_back(std::exchange(rows, {}));
    } else if (code == copy) {
      rows.push_back(row);
    } else if (code == advance_pc) {
      row.address += step * unit.leb128(false);
    } else if (code == advance_line) {
      row.line += unit.leb128(true);
    } else if (code == const_add_pc) {
      row.address += step * ((255 - first_special) / line_range);
    } else if (code == fixed_advance_pc) {
      row.address += unit.fixed<uint16_t>();
    } else {
      for (char left = operand_counts[static_cast<size_t>(code - 1)]; left > 0; --left) unit.leb128(false);
    }
  }
}

// From sm_70 on an instruction has 16 bytes. Its low 9 bits say what it does, and the next 3 which of its
// operands are registers.
struct MachineInstruction {
  static constexpr int64_t kBytes = 16;
  enum { fmul = 0x20, fadd = 0x21, ffma = 0x23, dmul = 0x28, dadd = 0x29, dfma = 0x2b };

  std::array<uint8_t, kBytes> bytes;
  int line;

  int code() const { return bytes[0] | (bytes[1] & 1) << 8; }
  bool multiplies() const { return code() == fmul || code() == dmul; }
  bool adds() const { return code() == fadd || code() == dadd; }
  bool fuses() const { return code() == ffma || code() == dfma; }
  int result() const { return bytes[2]; }
  // The register that a fused sum adds, or -1.
  int addend() const {
    const int form = bytes[1] >> 1 & 7;
    return form == 1 || (form >= 4 && form <= 6) ? bytes[8] : -1;
  }
  // Loads, whose codes start at 0x180, fill up to four registers, and others up to two.
  bool may_write(int target) const {
    const bool is_single = code() == fmul || code() == fadd || code() == ffma;
    return result() <= target && target < result() + (is_single ? 1 : (code() >= 0x180 ? 4 : 2));
  }
};

// Of the product or sum whose result the last instruction adds. 0 if another may have written that register.
int addend_line(std::span<const MachineInstruction> code) {
  const int target = code.back().addend();
  const auto writer = std::find_if(code.rbegin() + 1, code.rend(), [&](const MachineInstruction& earlier) {
    return earlier.may_write(target);
  });
  return writer != code.rend() && (writer->multiplies() || writer->adds()) && writer->result() == target
             ? writer->line
             : 0;
}

}  // namespace

std::map<int, MachineOperations> machine_operations(std::string_view cubin, std::string_view kernel,
                                                    int first, int last) try {
  if (!cubin.starts_with(ELFMAG)) return {};
  const std::string_view text = section_of(cubin, ".text." + std::string(kernel));
  std::vector<LineSequence> sequences;
  for (ByteReader table{section_of(cubin, ".nv_debug_line_sass")}; !table.bytes.empty();)
    read_line_unit({table.take(table.fixed<uint32_t>())}, sequences);

  std::map<int, MachineOperations> operations;
  for (const LineSequence& rows : sequences) {
    if (rows[0].line < first || rows[0].line > last) continue;
    std::vector<MachineInstruction> code;
    for (size_t i = 0; i + 1 < rows.size(); ++i) {
      if (rows[i].address % MachineInstruction::kBytes != 0) return {};
      for (int64_t at = rows[i].address; at < rows[i + 1].address; at += MachineInstruction::kBytes) {
        const auto bytes =
            ByteReader{text.substr(static_cast<size_t>(at))}.fixed<decltype(MachineInstruction::bytes)>();
        const MachineInstruction& last =
            code.emplace_back(MachineInstruction{bytes, static_cast<int>(rows[i].line)});
        MachineOperations& made = operations[last.line];
        made.multiplies |= last.multiplies();
        made.adds |= last.adds();
        if (!last.fuses()) continue;
        const int addend = addend_line(code);
        made.addend = !made.fuses || made.addend == addend ? addend : 0;
        made.fuses = true;
      }
    }
  }
  return operations;
} catch (const std::out_of_range&) {
  return {};
}

}  // namespace futhark_rt::core
