import type { RequestListener } from 'node:http';
import { createServer, type Server } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Log } from '../../runtime/environment.ts';
import { messageOf } from '../../runtime/errors.ts';
import type { Named } from '../ensemble/names.ts';
import { type Api, isConflict } from '../kubernetes/api.ts';
import type { OperatorMetrics } from '../metrics.ts';
import { expiresAt } from '../pki/renewal.ts';
import { ensureServingCertificate, publishAuthority } from './certificate.ts';

const RECHECK_MS = 10_000;
const RETRY_MS = 1000;

/** The webhook's listener, which every replica runs, with a certificate that it keeps current and trusted. */
export class WebhookServer {
  readonly server: Server;
  /** Null from the first success on: a later failure to reach the API server doesn't spoil the certificate. */
  whyNotReady: string | null = 'the webhook has no certificate yet';
  private served = '';

  constructor(app: RequestListener) {
    this.server = createServer(app);
  }

  /** The Service, its Secret and the webhook configuration share one name. */
  async keepCertified(api: Api, service: Named, metrics: OperatorMetrics, log: Log): Promise<never> {
    for (;;) {
      try {
        const credentials = await ensureServingCertificate(api, service, Date.now());
        if (credentials.cert !== this.served) this.server.setSecureContext(credentials);
        this.served = credentials.cert;
        metrics.webhookExpiry.set(expiresAt(credentials) / 1000);
        await publishAuthority(api, service.name, credentials);
        this.whyNotReady = null;
        await sleep(RECHECK_MS);
      } catch (error) {
        if (!isConflict(error)) log.warn("cannot set up the webhook's certificate", { reason: messageOf(error) });
        await sleep(RETRY_MS);
      }
    }
  }
}
