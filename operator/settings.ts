import type { Resources } from './ensemble/schema.ts';

/** The operator's own settings that shape the pods it makes. */
export interface PodDefaults {
  /** The operator's own. */
  readonly namespace: string;
  /** For every sidecar, and for the nodes of ensembles that pin none. */
  readonly image: string;
  readonly imagePullPolicy: string;
  /** The group that owns the nodes' volumes, or null where the platform assigns one. */
  readonly fsGroup: number | null;
  readonly sidecarResources: Resources;
}
