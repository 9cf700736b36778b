import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that lives outside the components that show it. */
export class Cell<Value> {
  private readonly listeners = new Set<() => void>();

  constructor(public value: Value) {}

  set(value: Value): void {
    this.value = value;
    for (const listener of this.listeners) listener();
  }

  listen(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }
}

export function useCell<Value>(cell: Cell<Value>): Value {
  const [, show] = useState({});
  const shown = cell.value;
  useLayoutEffect(() => {
    if (cell.value !== shown) show({});
    return cell.listen(() => show({}));
  }, [cell]);
  return shown;
}
