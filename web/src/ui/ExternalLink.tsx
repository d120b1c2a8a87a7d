import type { ComponentChildren } from "preact";

interface Props {
  href: string | undefined;
  class?: string;
  children: ComponentChildren;
}

/** A link whose address comes from an agent. Anything but a web or mail address stays text. */
export function ExternalLink({ href, class: className, children }: Props) {
  if (!href || !/^(https?:\/\/|mailto:)/i.test(href)) return <span title={href}>{children}</span>;
  return (
    <a class={className} href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
