import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";

export type Option<T> = readonly [value: T, label: string];

interface RowProps {
  label: string;
  hint?: string;
  /** Gets the id that ties the control to its label. */
  children: (id: string) => ComponentChildren;
}

export function Row({ label, hint, children }: RowProps) {
  const id = useId();
  return (
    <div class="row">
      <div>
        <label for={id}>{label}</label>
        {hint && <small>{hint}</small>}
      </div>
      {children(id)}
    </div>
  );
}

interface FieldProps<T> {
  label: string;
  hint?: string;
  value: T;
  onChange: (value: T) => void;
}

export function SelectRow<T>({ label, hint, value, options, onChange }: FieldProps<T> & { options: readonly Option<T>[] }) {
  function choose(index: number) {
    const option = options[index];
    if (option) onChange(option[0]);
  }
  return (
    <Row label={label} hint={hint}>
      {(id) => (
        <select id={id} value={String(value)} onChange={(event) => choose(event.currentTarget.selectedIndex)}>
          {options.map(([option, text]) => (
            <option value={String(option)}>{text}</option>
          ))}
        </select>
      )}
    </Row>
  );
}

export function SwitchRow({ label, hint, value, onChange }: FieldProps<boolean>) {
  return (
    <Row label={label} hint={hint}>
      {(id) => (
        <input
          id={id}
          type="checkbox"
          role="switch"
          checked={value}
          onChange={(event) => onChange(event.currentTarget.checked)}
        />
      )}
    </Row>
  );
}

export function Segments<T>({ label, value, options, onChange }: FieldProps<T> & { options: readonly Option<T>[] }) {
  const name = useId();
  return (
    <div class="segments" role="radiogroup" aria-label={label}>
      {options.map(([option, text]) => (
        <label>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option)} />
          {text}
        </label>
      ))}
    </div>
  );
}

export function ModelInput({
  id,
  value,
  models,
  onChange,
}: Omit<FieldProps<string>, "label"> & { id: string; models?: string[] }) {
  // Written only when the model changes, so that a render spares what is being typed.
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (input.current) input.current.value = value;
  }, [value]);
  return (
    <>
      <input
        ref={input}
        id={id}
        type="text"
        list={`${id}-models`}
        placeholder="Default"
        autocapitalize="off"
        spellcheck={false}
        onChange={(event) => onChange(event.currentTarget.value.trim())}
      />
      <datalist id={`${id}-models`}>
        {models?.map((model) => (
          <option value={model} />
        ))}
      </datalist>
    </>
  );
}
