import type { KubernetesObject, V1Secret } from '@kubernetes/client-node';
import type { Log } from '../../runtime/environment.ts';
import { keyOf, Label, MANAGER, type Named } from '../ensemble/names.ts';
import type { Api } from './api.ts';
import { type Kind, Kinds } from './kinds.ts';
import { Mirror } from './mirror.ts';

const { ensemble, statefulSet, pod, volume, service, configMap, secret, budget, networkPolicy, cronJob } = Kinds;
const WATCHED: Kind[] = [
  ensemble,
  statefulSet,
  pod,
  volume,
  service,
  configMap,
  secret,
  budget,
  networkPolicy,
  cronJob,
];
const EVERYWHERE = '';

/** Every ensemble and the objects made for it, filed under the ensemble's key. No one else's objects are held. */
export class Cache {
  private readonly mirrors = new Map<string, Mirror<KubernetesObject>>();

  /** No `namespaces` means all of them. */
  constructor(
    api: Api,
    private readonly namespaces: readonly string[],
    onChange: (key: string) => void,
    log: Log,
  ) {
    for (const scope of this.scopes()) {
      for (const kind of WATCHED) {
        const groupOf = ({ metadata }: KubernetesObject): string => {
          const name = kind === ensemble ? metadata?.name : metadata?.labels?.[Label.instance];
          const home = kind === secret ? metadata?.labels?.[Label.ensembleNamespace] : undefined;
          return keyOf({ namespace: home ?? metadata?.namespace ?? '', name: name ?? '' });
        };
        const labelSelector = kind === ensemble ? '' : `${Label.managedBy}=${MANAGER}`;
        const namespace = scope === EVERYWHERE ? undefined : scope;
        const mirror = new Mirror(api, { kind, namespace, labelSelector, groupOf, onChange }, log);
        this.mirrors.set(`${kind.plural}/${scope}`, mirror);
      }
    }
  }

  start(): void {
    for (const mirror of this.mirrors.values()) void mirror.run();
  }

  /** Each namespace by itself, so that one that we may not read holds up no other. */
  isSynced(namespace: string): boolean {
    return WATCHED.every((kind) => this.mirror(kind, namespace)?.synced);
  }

  ensembleKeys(): string[] {
    return this.scopes().flatMap((scope) => this.mirror(ensemble, scope)?.keys() ?? []);
  }

  /** Of ensembles that have Secrets, and may themselves be gone. */
  secretKeys(): string[] {
    return this.scopes().flatMap((scope) => this.mirror(secret, scope)?.keys() ?? []);
  }

  watches(namespace: string): boolean {
    return this.mirror(secret, namespace) !== undefined;
  }

  tenantSecrets(owner: Named): V1Secret[] {
    const all = this.scopes().flatMap((scope) => this.mirror(secret, scope)?.group(keyOf(owner)) ?? []);
    return all.filter(({ metadata }) => metadata?.namespace !== owner.namespace);
  }

  /** Only from the owner's namespace: anyone can put these labels on an object elsewhere. */
  of<T extends KubernetesObject>(kind: Kind<T>, owner: Named): T[] {
    const group = this.mirror(kind, owner.namespace)?.group(keyOf(owner)) ?? [];
    return group.filter(({ metadata }) => metadata?.namespace === owner.namespace) as T[];
  }

  absorb<T extends KubernetesObject>(kind: Kind<T>, object: T): T {
    this.mirror(kind, object.metadata?.namespace ?? '')?.absorb(object);
    return object;
  }

  private scopes(): readonly string[] {
    return this.namespaces.length > 0 ? this.namespaces : [EVERYWHERE];
  }

  private mirror(kind: Kind, namespace: string): Mirror<KubernetesObject> | undefined {
    return this.mirrors.get(`${kind.plural}/${this.namespaces.length > 0 ? namespace : EVERYWHERE}`);
  }
}
