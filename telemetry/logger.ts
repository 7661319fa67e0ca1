import winston from 'winston';
import type { Log } from '../runtime/environment.ts';
import type { LogLevel } from './levels.ts';

/** One JSON object a line, on standard error. */
export function createLog(program: string, level: LogLevel): Log {
  return winston.createLogger({
    level,
    defaultMeta: { program },
    format: winston.format.combine(winston.format.timestamp(), winston.format.json()),
    transports: [new winston.transports.Stream({ stream: process.stderr })],
  });
}
