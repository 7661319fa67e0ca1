// What an ensemble's objects are called. All follows from its name, so the webhook needs to look nothing up.
import type { Address } from '../../protocol/address.ts';

/** Short enough for the labels that a StatefulSet derives from it. */
export const ENSEMBLE_NAME = /^[a-z]([-a-z0-9]{0,48}[a-z0-9])?$/;
export const ENSEMBLE_NAME_RULE =
  "an ensemble's name has up to 50 lower-case letters, digits and inner hyphens, and starts with a letter";

export const Port = { plaintext: 2181, client: 2281, peer: 2888, api: 7400, admin: 7401 } as const;

export const Label = {
  name: 'app.kubernetes.io/name',
  instance: 'app.kubernetes.io/instance',
  managedBy: 'app.kubernetes.io/managed-by',
  /** Asks for the sidecar. The nodes' own pods never carry it. */
  ensemble: 'quorate.dev/ensemble',
} as const;

export const MANAGER = 'quorate-operator';
export const DATA_VOLUME = 'data';

/** On each member's volume, so that the record of the founding lasts as long as the data. */
export const CLUSTER_ID_ANNOTATION = 'quorate.dev/cluster-id';

export interface Named {
  readonly name: string;
  readonly namespace: string;
}

export const keyOf = ({ namespace, name }: Named): string => `${namespace}/${name}`;

export const peersService = (ensemble: string): string => `${ensemble}-peers`;
export const configMapName = (ensemble: string): string => `${ensemble}-bootstrap`;
export const authoritySecret = (ensemble: string): string => `${ensemble}-ca`;
export const nodeSecret = (ensemble: string): string => `${ensemble}-node-tls`;
export const clientSecret = (ensemble: string): string => `${ensemble}-client-tls`;
export const podName = (ensemble: string, ordinal: number): string => `${ensemble}-${ordinal}`;

/** The number in `PREFIX-N`, or null for any other name. */
export function ordinalOf(prefix: string, name: string): number | null {
  const digits = name.slice(prefix.length + 1);
  return name.startsWith(`${prefix}-`) && /^(0|[1-9]\d*)$/.test(digits) ? Number(digits) : null;
}

/** Without the cluster's domain, which each pod's search path supplies. */
export const serviceHost = ({ name, namespace }: Named): string => `${name}.${namespace}.svc`;
export const peersHost = ({ name, namespace }: Named): string => serviceHost({ name: peersService(name), namespace });

export function peerAddress(ensemble: Named, pod: string): Address {
  return { host: `${pod}.${peersHost(ensemble)}`, port: Port.peer };
}

export function selectorLabels(ensemble: string): Record<string, string> {
  return { [Label.name]: 'quorate-node', [Label.instance]: ensemble, [Label.managedBy]: MANAGER };
}

export function selectorText(ensemble: string): string {
  return Object.entries(selectorLabels(ensemble))
    .map(([key, value]) => `${key}=${value}`)
    .join(',');
}
