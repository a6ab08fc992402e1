import numpy as np

BLOCK = 16384


def _byte_table():
    table = np.arange(256)
    for _ in range(8):
        table = (table >> 1) ^ (0x82F63B78 * (table & 1))
    return table.tolist()


TABLE = _byte_table()


def crc32c(data):
    """CRC-32C without its final inversion."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc = (crc >> 8) ^ TABLE[(crc ^ byte) & 0xFF]
    return crc


def checksum(data):
    blocks = [data[at : at + BLOCK].ljust(BLOCK, b"\0") for at in range(0, len(data), BLOCK)]
    return crc32c(np.array([len(data), *map(crc32c, blocks)], "<u8").tobytes())
