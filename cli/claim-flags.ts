import { parseDuration } from '../protocol/duration.ts';

// The API's own limits. They are repeated here, since the module that has them would load zod into every command.
const MAX_NAME_BYTES = 512;
const MIN_TTL_MS = 1000;

export function parseClaimName(text: string): string {
  const name = text.trim().normalize();
  if (name === '' || Buffer.byteLength(name) > MAX_NAME_BYTES) {
    throw new Error(`a name takes 1 to ${MAX_NAME_BYTES} bytes`);
  }
  return name;
}

export function parseTtl(text: string): number {
  const ttlMs = parseDuration(text);
  if (ttlMs < MIN_TTL_MS) throw new Error('a ttl is at least 1s');
  return ttlMs;
}
