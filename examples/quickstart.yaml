# A three-node ensemble, and three workers that use it. Watch them: kubectl logs -l app=worker --prefix --follow
apiVersion: quorate.dev/v1alpha1
kind: CoordinationEnsemble
metadata:
  name: coord
spec:
  replicas: 3
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 3
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels:
        app: worker
        # This label is all that an app needs: it adds the sidecar and sets QUORATE_URL.
        quorate.dev/ensemble: coord
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: app
          # Any image with Node will do, such as node:24-slim. This is the Quorate image that you built.
          image: localhost/quorate:dev
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          command: [node, --input-type=module, --eval]
          args:
            - |
              import { request } from 'node:http';
              import { createInterface } from 'node:readline';
              import { setTimeout as sleep } from 'node:timers/promises';

              const api = process.env.QUORATE_URL + '/v1';
              process.on('SIGTERM', () => process.exit(0));

              // A streamed claim lasts as long as its connection, and needs no renewing.
              function keepClaim(path) {
                const options = { method: 'POST', headers: { accept: 'text/event-stream' } };
                let state;
                request(api + path, options, (stream) => {
                  createInterface({ input: stream.on('error', () => {}) }).on('line', (line) => {
                    if (line.startsWith('event:') && line !== state) console.log(path, (state = line).slice(6).trim());
                  }).on('error', () => {});
                })
                  .on('error', (error) => console.log(path, error.message))
                  .on('close', () => setTimeout(keepClaim, 1000, path))
                  .end();
              }
              keepClaim('/groups/workers');
              keepClaim('/elections/scheduler');

              // The workers take turns at a job that must never run twice at once.
              for (;;) {
                try {
                  const answer = await fetch(api + '/locks/report?ttl=10s&wait=30s', { method: 'POST' });
                  const lock = await answer.json();
                  if (!answer.ok) throw new Error(lock.detail);
                  console.log('/locks/report held with token', lock.token);
                  await sleep(2000);
                  await fetch(api + '/locks/report/' + lock.id, { method: 'DELETE' });
                } catch (error) {
                  console.log('/locks/report', error.message);
                  await sleep(1000);
                }
              }
