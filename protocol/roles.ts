/**
 * What a certificate signed by the ensemble's CA may do, named by the OU of its subject.
 * Any such certificate may open a client session; the peer port admits only these two.
 */
export const CertificateRole = {
  /** Joins the ensemble as a peer, and makes control calls. */
  node: 'quorate-node',
  /** Makes control calls. */
  admin: 'quorate-admin',
} as const;
