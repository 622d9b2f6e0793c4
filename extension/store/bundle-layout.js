/** Lays a batch out like an export: a JSON array of verbatim records, or a ZIP if there is more than that. */

import { zipBlocks } from "./zip.js";

/**
 * A range of a batch's spool file, and the member of the bundle that it belongs in.
 * @typedef {{member: string, offset: number, length: number}} Piece
 */

export const RECORDS = "conversations.json";
export const PAGINATED = "moorage/paginated-v1.json";
export const PROJECTS = "moorage/projects-v1.json";
export const LIBRARY = "moorage/library_files.json";
export const FILES_TRIED = "moorage/files-tried-v1.json";
// Small enough for any bundle to stay under the 4 GiB limit, and under the 65,535 members of a plain ZIP.
const MAX_BYTES = 1024 ** 3;
const MAX_PIECES = 20_000;

/**
 * @param {Piece[]} pieces
 * @param {number} moreBytes
 */
export function hasRoom(pieces, moreBytes) {
  const used = pieces.reduce((sum, piece) => sum + piece.length, 0);
  return pieces.length === 0 || (used + moreBytes <= MAX_BYTES && pieces.length < MAX_PIECES);
}

/**
 * @param {Piece[]} pieces
 * @param {(piece: Piece) => Iterable<Uint8Array>} read
 * @returns {{mediaType: "application/json" | "application/zip", blocks: Iterable<Uint8Array>}}
 */
export function layOut(pieces, read) {
  /** @type {Map<string, Piece[]>} */
  const byMember = new Map([[RECORDS, []]]);
  for (const piece of pieces) byMember.set(piece.member, [...(byMember.get(piece.member) ?? []), piece]);
  const members = Array.from(byMember, ([name, own]) => ({
    name,
    blocks: () => (name.endsWith(".json") ? jsonArray(own, read) : read(own[0])),
  }));
  if (members.length === 1) return { mediaType: "application/json", blocks: members[0].blocks() };
  return { mediaType: "application/zip", blocks: zipBlocks(members) };
}

/**
 * @param {Piece[]} pieces
 * @param {(piece: Piece) => Iterable<Uint8Array>} read
 */
function* jsonArray(pieces, read) {
  const encoder = new TextEncoder();
  yield encoder.encode("[");
  for (const [index, piece] of pieces.entries()) {
    if (index) yield encoder.encode(",\n");
    yield* read(piece);
  }
  yield encoder.encode("]");
}
