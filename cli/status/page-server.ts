import { createServer, type Server } from 'node:http';
import express from 'express';
import { type Address, isLoopback } from '../../protocol/address.ts';
import { Inspector, type Report } from './inspector.ts';
import { HTML, SCRIPT, STYLE } from './page.ts';
import { tablesOf } from './tables.ts';

const POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:";

/** The read-only page of `quorate dev`. It asks the ensemble nothing until someone looks. */
export function createPageServer(peers: readonly Address[]): Server {
  const inspector = new Inspector({ peers });
  let looking: Promise<Report> | undefined;
  const app = express().disable('x-powered-by');
  app.use((request, response, next) => {
    response.set({ 'Content-Security-Policy': POLICY, 'Cache-Control': 'no-store' });
    // Any site can point a name of its own at 127.0.0.1, and would then be allowed to read the answer.
    if (request.headers.host && isLoopback(request.hostname)) next();
    else response.status(403).type('text').send('open this page as localhost or 127.0.0.1\n');
  });
  app.get('/', (_request, response) => void response.type('html').send(HTML));
  app.get('/page.css', (_request, response) => void response.type('css').send(STYLE));
  app.get('/page.js', (_request, response) => void response.type('js').send(SCRIPT));
  app.get('/view', async (_request, response) => {
    const report = await (looking ??= inspector.report().finally(() => (looking = undefined)));
    response.json({ health: report.health, summary: report.summary, tables: tablesOf(report, Date.now()) });
  });
  return createServer(app);
}
