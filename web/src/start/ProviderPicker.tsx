import type { Provider } from "@oar-relay/sdk";
import { Link } from "wouter-preact";
import { Button } from "../ui/Button";
import { Fold } from "../ui/Fold";
import { Prose } from "../ui/Prose";

interface Props {
  providers: Provider[];
  chosen: Provider | undefined;
  onChoose: (id: string) => void;
}

export function ProviderPicker({ providers, chosen, onChoose }: Props) {
  const unready = providers.filter((provider) => !provider.ready && provider !== chosen);
  return (
    <div class="stack tight">
      <div class="chips" role="radiogroup" aria-label="Provider">
        {providers.map(
          ({ id, title, description, ready }) =>
            (ready || id === chosen?.id) && (
              <label key={id} title={description}>
                <input type="radio" name="provider" checked={id === chosen?.id} onChange={() => onChoose(id)} />
                {title}
              </label>
            ),
        )}
      </div>
      {chosen && <small>{chosen.description}</small>}
      {chosen && !chosen.ready && (
        <small class="attention" role="status">
          <Link href={`/settings/providers/${chosen.id}`}>Not ready</Link>. <Prose text={chosen.lacks ?? ""} />
        </small>
      )}
      {unready.length > 0 && (
        <Fold summary={<span>{unready.length} not ready</span>} open={!chosen}>
          <ul class="unready">
            {unready.map(({ id, title, lacks = "" }) => (
              <li key={id}>
                <Link href={`/settings/providers/${id}`}>{title}</Link>{" "}
                <Button look="quiet" small aria-label={`Try ${title} anyway`} action={() => onChoose(id)}>
                  Try anyway
                </Button>
                <small>
                  <Prose text={lacks} />
                </small>
              </li>
            ))}
          </ul>
        </Fold>
      )}
    </div>
  );
}
