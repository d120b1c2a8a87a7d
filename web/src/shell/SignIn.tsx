import { useSignal } from "@preact/signals";
import { signIn, signInError } from "../state/session";
import { Button } from "../ui/Button";

export function SignIn() {
  const token = useSignal("");
  function submit(event: Event) {
    event.preventDefault();
    void signIn(token.value);
  }
  return (
    <main class="sign-in">
      <form onSubmit={submit}>
        <img src="/icon.svg" alt="" width={52} height={52} />
        <h1>Sign in to OAR</h1>
        <p class="muted">
          Open the link that <code>oar</code> printed when it started, or enter the relay's token.
        </p>
        <label class="field">
          Access token
          <input
            type="password"
            autocomplete="current-password"
            required
            autofocus
            value={token}
            onInput={(event) => (token.value = event.currentTarget.value)}
          />
        </label>
        {signInError.value && (
          <p class="error" role="alert">
            {signInError}
          </p>
        )}
        <Button type="submit" look="primary">
          Sign in
        </Button>
      </form>
    </main>
  );
}
