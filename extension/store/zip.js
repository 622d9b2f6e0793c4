/** Writes a ZIP of stored members as a stream. A bundle stays far below the limits that would need ZIP64. */

/** @typedef {{name: string, blocks: () => Iterable<Uint8Array>}} ZipMember */

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  for (let bit = 0; bit < 8; bit++) byte = byte & 1 ? 0xedb88320 ^ (byte >>> 1) : byte >>> 1;
  return byte;
});
const VERSION = 20;
const UTF8_NAMES = 0x800;
const FIRST_OF_1980 = 0x21;

/**
 * Reads each member twice, since its checksum goes before it.
 * @param {ZipMember[]} members
 * @returns {Generator<Uint8Array>}
 */
export function* zipBlocks(members) {
  const directory = [];
  let offset = 0;
  for (const member of members) {
    const name = new TextEncoder().encode(member.name);
    const { crc, size } = measure(member.blocks());
    const shared = [...u16(VERSION, UTF8_NAMES, 0, 0, FIRST_OF_1980), ...u32(crc, size, size), ...u16(name.length, 0)];
    const header = Uint8Array.of(...u32(0x04034b50), ...shared, ...name);
    directory.push(
      Uint8Array.of(...u32(0x02014b50), ...u16(VERSION), ...shared, ...u16(0, 0, 0), ...u32(0, offset), ...name),
    );
    yield header;
    yield* member.blocks();
    offset += header.length + size;
  }
  yield* directory;
  const directorySize = directory.reduce((sum, entry) => sum + entry.length, 0);
  yield Uint8Array.of(
    ...u32(0x06054b50),
    ...u16(0, 0, members.length, members.length),
    ...u32(directorySize, offset),
    ...u16(0),
  );
}

/** @param {Iterable<Uint8Array>} blocks */
function measure(blocks) {
  let crc = -1;
  let size = 0;
  for (const block of blocks) {
    for (let i = 0; i < block.length; i++) crc = CRC_TABLE[(crc ^ block[i]) & 0xff] ^ (crc >>> 8);
    size += block.length;
  }
  return { crc: ~crc, size };
}

/** @param {number[]} values */
function u16(...values) {
  return values.flatMap((value) => [value & 0xff, (value >>> 8) & 0xff]);
}

/** @param {number[]} values */
function u32(...values) {
  return values.flatMap((value) => u16(value, value >>> 16));
}
