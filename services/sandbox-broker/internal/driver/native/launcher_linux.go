package native

import (
	"debug/elf"
	"encoding/binary"
	"runtime"
	"sync"
)

// launchFailure is what a command writes to its standard error when the kernel refuses its interpreter.
const launchFailure = "the interpreter cannot be executed: it is not a program for this CPU, or its loader is missing\n"

// launcher is the program that starts every command, as /usr/bin/env would. It is spelled out here
// because an image's programs cannot be trusted, the host's need the host's libraries, and our own
// binary takes milliseconds to start. In C it would be:
//
//	execve(argv[1], argv + 1, envp);
//	write(2, launchFailure, sizeof launchFailure);
//	exit(126);
var launcher = sync.OnceValue(func() []byte { return launcherFor(runtime.GOARCH) })

func launcherFor(arch string) []byte {
	if arch == "arm64" {
		return executable(elf.EM_AARCH64, []uint32{
			0xf94003e0, // ldr x0, [sp]
			0x910043e1, // add x1, sp, #16
			0x8b000c22, // add x2, x1, x0, lsl #3
			0xf9400020, // ldr x0, [x1]
			0xd2801ba8, // mov x8, #221 (execve)
			0xd4000001, // svc #0
			0xd2800040, // mov x0, #2
			0x100000e1, // adr x1, the end of the code
			0xd2800002 | uint32(len(launchFailure))<<5, // mov x2, #length
			0xd2800808, // mov x8, #64 (write)
			0xd4000001, // svc #0
			0xd2800fc0, // mov x0, #126
			0xd2800ba8, // mov x8, #93 (exit)
			0xd4000001, // svc #0
		})
	}
	return executable(elf.EM_X86_64, []byte{
		0x48, 0x8b, 0x04, 0x24, // mov rax, [rsp]
		0x48, 0x8d, 0x74, 0x24, 0x10, // lea rsi, [rsp+16]
		0x48, 0x8d, 0x14, 0xc6, // lea rdx, [rsi+rax*8]
		0x48, 0x8b, 0x3e, // mov rdi, [rsi]
		0xb8, 59, 0, 0, 0, // mov eax, 59 (execve)
		0x0f, 0x05, // syscall
		0xbf, 2, 0, 0, 0, // mov edi, 2
		0x48, 0x8d, 0x35, 24, 0, 0, 0, // lea rsi, the end of the code
		0xba, byte(len(launchFailure)), 0, 0, 0, // mov edx, length
		0xb8, 1, 0, 0, 0, // mov eax, 1 (write)
		0x0f, 0x05, // syscall
		0xbf, 126, 0, 0, 0, // mov edi, 126
		0xb8, 60, 0, 0, 0, // mov eax, 60 (exit)
		0x0f, 0x05, // syscall
	})
}

// executable returns an ELF file of one segment: its headers, the code and launchFailure.
func executable(machine elf.Machine, code any) []byte {
	const address, headerSize, segmentSize = 0x400000, 64, 56
	size := uint64(headerSize + segmentSize + binary.Size(code) + len(launchFailure))
	var file []byte
	for _, part := range []any{
		elf.Header64{
			Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT),
			Entry: address + headerSize + segmentSize,
			Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 1,
		},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: address, Filesz: size, Memsz: size, Align: 1 << 16},
		code,
	} {
		// Only a part of no fixed size could fail.
		file, _ = binary.Append(file, binary.LittleEndian, part)
	}
	return append(file, launchFailure...)
}
