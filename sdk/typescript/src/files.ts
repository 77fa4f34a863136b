/** An action's files: sending them, fetching them, and checking that they are those that were shown. */

import { BadResponse, InvalidValue, NotRun } from "./errors.ts";
import { type Connection, type Patience, pathOf } from "./http.ts";
import { textIn, type Wire } from "./records.ts";

const MOST_FILES = 20;
const MOST_MIB = 20;

export async function sha256(data: ArrayBuffer | string): Promise<string> {
  const bytes = typeof data === "string" ? new TextEncoder().encode(data) : data;
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function requireSendable(files: readonly Blob[]): void {
  if (!Array.isArray(files) || !files.every((file) => file instanceof Blob)) {
    throw new InvalidValue('attachments must be a list of files, such as [new File([data], "invoice.pdf")].');
  }
  if (files.length > MOST_FILES) {
    throw new InvalidValue(`An action may have ${MOST_FILES} attachments at most, not ${files.length}.`);
  }
  const large = files.findIndex((file) => file.size > MOST_MIB * 2 ** 20);
  if (large >= 0) throw new InvalidValue(`${nameOf(files, large)} is over the limit of ${MOST_MIB} MiB.`);
}

/** The files' ids. */
export async function upload(connection: Connection, files: readonly Blob[], patience: Patience) {
  requireSendable(files);
  const ids: string[] = [];
  for (const [index, file] of files.entries()) {
    const [name, body] = [nameOf(files, index), await file.arrayBuffer()];
    const stored = await connection.request("POST", "files", { ...patience, body, query: { name } });
    if (textIn(stored, "sha256") !== (await sha256(body))) {
      throw new BadResponse(`The server stored other bytes than those of ${name}.`);
    }
    ids.push(textIn(stored, "id"));
  }
  return ids;
}

export async function download(connection: Connection, file: Wire["File"], signal?: AbortSignal) {
  const bytes = (await connection.request("GET", pathOf("files", file.id), {
    asBytes: true,
    signal,
  })) as ArrayBuffer;
  if ((await sha256(bytes)) !== file.sha256) {
    throw new BadResponse(`The server gave other bytes than those of ${file.name}.`);
  }
  return new File([bytes], file.name, { type: file.media_type });
}

export async function requireSame(shown: readonly Wire["File"][], files: readonly Blob[]): Promise<void> {
  if (shown.length !== files.length) {
    throw new NotRun(`It was approved with ${shown.length} attached, and now has ${files.length}.`);
  }
  for (const [index, file] of files.entries()) {
    if ((await sha256(await file.arrayBuffer())) !== shown[index]?.sha256) {
      throw new NotRun(`${nameOf(files, index)} is not the file that was approved.`);
    }
  }
}

function nameOf(files: readonly Blob[], index: number): string {
  const file = files[index];
  return (file instanceof File && file.name) || `file-${index + 1}`;
}
