const PREFIXES = 'KMGTPE';

/** The bytes in a Kubernetes quantity such as `512Mi` or `1.5G`, or in the form that the API server gives it back. */
export function bytesOf(quantity: string): number {
  const [, amount, prefix, binary] = /^(.+?)(?:([mkKMGTPE])(i)?)?$/.exec(quantity) ?? [];
  if (prefix === 'm') return Number(amount) / 1000;
  const power = prefix === undefined ? 0 : PREFIXES.indexOf(prefix.toUpperCase()) + 1;
  return Number(amount) * (binary ? 1024 : 1000) ** power;
}
