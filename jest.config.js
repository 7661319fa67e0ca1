const common = {
  testEnvironment: 'node',
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023', parser: { syntax: 'typescript' } } }] },
  modulePathIgnorePatterns: ['<rootDir>/dist/'],
};

// These suites are slow, or need more than Node: Linux, Debian's ZooKeeper clients and Prometheus, or a cluster.
const separateSuites = ['faults', 'compat', 'e2e'];

export default {
  testTimeout: 60_000,
  maxWorkers: 2,
  projects: [
    {
      ...common,
      displayName: 'default',
      testMatch: ['<rootDir>/test/**/*.test.ts'],
      testPathIgnorePatterns: separateSuites.map((suite) => `<rootDir>/test/${suite}/`),
    },
    ...separateSuites.map((suite) => ({
      ...common,
      displayName: suite,
      testMatch: [`<rootDir>/test/${suite}/**/*.test.ts`],
    })),
  ],
};
