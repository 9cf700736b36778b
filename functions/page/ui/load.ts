import { useLayoutEffect, useMemo, useState } from 'preact/hooks';

export interface Load<Value> {
  /** Undefined until the first answer. A retry keeps it until the next. */
  value?: Value;
  error?: unknown;
  busy: boolean;
  retry(): void;
}

/** The answer to `load`, which is asked again when `inputs` change. An answer to earlier inputs is never shown. */
export function useLoad<Value>(load: () => Promise<Value>, inputs: unknown[]): Load<Value> {
  const question = useMemo(() => ({}), inputs);
  const [attempt, setAttempt] = useState(0);
  const [answer, setAnswer] = useState<{ question: object; attempt: number; value?: Value; error?: unknown }>();
  const current = answer?.question === question ? answer : undefined;
  useLayoutEffect(() => {
    let wanted = true;
    load().then(
      (value) => wanted && setAnswer({ question, attempt, value }),
      (error) => wanted && setAnswer({ question, attempt, value: current?.value, error }),
    );
    return () => {
      wanted = false;
    };
  }, [question, attempt]);
  const busy = current?.attempt !== attempt;
  return {
    value: current?.value,
    error: busy && current?.value === undefined ? undefined : current?.error,
    busy,
    retry: () => setAttempt((count) => count + 1),
  };
}
