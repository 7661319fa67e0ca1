/**
 * What a certificate signed by the ensemble's CA may do, named by the OU of its subject.
 * Any such certificate may open a client session; the peer port admits only the first two.
 */
export const CertificateRole = {
  /** Joins the ensemble as a peer, and makes control calls. */
  node: 'quorate-node',
  /** Makes control calls. */
  admin: 'quorate-admin',
  /** Confined to `tenantRoot` of its CN, and admitted only while the ensemble lists that name. */
  tenant: 'quorate-tenant',
} as const;

export const TENANTS_FOLDER = '/quorate-tenants';

export function tenantRoot(tenant: string): string {
  return `${TENANTS_FOLDER}/${tenant}`;
}
