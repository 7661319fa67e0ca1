// How keys and certificates are laid out in a Secret's `data`.
import type { V1Secret } from '@kubernetes/client-node';
import type { Credentials } from '../../runtime/credentials.ts';
import type { KeyPair } from './issue.ts';

export const toBase64 = (text: string): string => Buffer.from(text).toString('base64');

const read = (secret: V1Secret | null, key: string): string =>
  Buffer.from(secret?.data?.[key] ?? '', 'base64').toString();

export function credentialsData({ ca, cert, key }: Credentials): Record<string, string> {
  return { 'ca.crt': toBase64(ca), 'tls.crt': toBase64(cert), 'tls.key': toBase64(key) };
}

/** ZooKeeper's Java client wants the key and its certificate in one file. */
export function clientData(credentials: Credentials): Record<string, string> {
  return { ...credentialsData(credentials), 'keystore.pem': toBase64(credentials.key + credentials.cert) };
}

export function credentialsIn(secret: V1Secret | null): Credentials {
  return { ...leafIn(secret), ca: read(secret, 'ca.crt') };
}

export function leafIn(secret: V1Secret | null): KeyPair {
  return { cert: read(secret, 'tls.crt'), key: read(secret, 'tls.key') };
}

export function authoritiesData(authorities: readonly KeyPair[]): Record<string, string> {
  const all = (part: keyof KeyPair): string => toBase64(authorities.map((pair) => pair[part]).join(''));
  return { 'ca.crt': all('cert'), 'ca.key': all('key') };
}

export function authoritiesIn(secret: V1Secret | null): KeyPair[] {
  const blocks = (key: string): string[] => read(secret, key).split(/(?=-----BEGIN )/);
  const keys = blocks('ca.key');
  return blocks('ca.crt').map((cert, index) => ({ cert, key: keys[index] ?? '' }));
}
