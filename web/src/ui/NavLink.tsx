import type { ComponentChildren } from "preact";
import { Link, useLocation } from "wouter-preact";

interface Props {
  href: string;
  /** The link does not stand for the pages beneath its address. */
  exact?: boolean;
  children: ComponentChildren;
}

export function NavLink({ href, exact, children }: Props) {
  const [path] = useLocation();
  const current = path === href || (!exact && path.startsWith(`${href}/`));
  return (
    <Link href={href} class="nav-link" aria-current={current ? "page" : undefined}>
      {children}
    </Link>
  );
}
