/** The four-letter words that are always answered. They give only what `/metrics` does. */
export const OPEN_WORDS = ['ruok', 'srvr', 'isro', 'mntr'] as const;
/** These name clients, peers or the host, so each is off until it is asked for. */
export const REVEALING_WORDS = ['stat', 'cons', 'conf', 'envi'] as const;

export type Word = (typeof OPEN_WORDS | typeof REVEALING_WORDS)[number];
