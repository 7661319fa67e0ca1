#!/usr/bin/env node
// Each command declares its flags up front, and imports its program only when it runs.
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { UsageError } from '../runtime/errors.ts';
import { operatorCommand } from './commands/operator.ts';

const { version, description } = createRequire(import.meta.url)('../../package.json') as {
  version: string;
  description: string;
};

const program = new Command('quorate').description(description).version(version).enablePositionalOptions();
program.addCommand(operatorCommand());

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof UsageError)) throw error;
  program.error(`error: ${error.message}`);
}
