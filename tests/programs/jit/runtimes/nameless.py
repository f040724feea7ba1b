"""Runs generated code, a loop that counts down from 2^29, and tells nobody its name."""
import ctypes
import mmap
import platform

CODE = {"x86_64": "b900000020 ffc9 75fc c3", "aarch64": "0000a452 00040071 e1ffff54 c0035fd6"}

page = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(bytes.fromhex(CODE[platform.machine()]))
ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
