import { signal } from "@preact/signals";
import { useMemo } from "preact/hooks";

const slack = 32;

/** Keeps a scrolling element at its end as its content grows, unless the reader has scrolled up. */
class Follow {
  readonly following = signal(true);
  #scroller: HTMLElement | undefined;
  #top = 0;

  /** The scroller's ref. */
  readonly attach = (scroller: HTMLElement | null) => {
    if (!scroller) return;
    this.#scroller = scroller;
    const observer = new ResizeObserver(() => {
      this.onScroll(); // a scroll whose event is still to come
      if (this.following.value) this.toEnd();
    });
    for (const element of [scroller, ...scroller.children]) observer.observe(element);
    return () => observer.disconnect();
  };

  readonly onScroll = () => {
    if (!this.#scroller) return;
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    const below = scrollHeight - clientHeight - scrollTop;
    if (below <= 1 || (scrollTop > this.#top && below < slack)) this.following.value = true;
    else if (scrollTop < this.#top) this.following.value = false;
    this.#top = scrollTop;
  };

  readonly toEnd = () => {
    this.following.value = true;
    if (!this.#scroller) return;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#top = this.#scroller.scrollTop;
  };

  /** Keeps the first message where it is on the screen while others are put above it. */
  async holdWhile(load: () => Promise<void>) {
    const anchor = this.#scroller?.querySelector("article");
    const before = anchor?.getBoundingClientRect().top ?? 0;
    this.following.value = false;
    await load();
    await new Promise(requestAnimationFrame);
    this.#scroller?.scrollBy(0, (anchor?.getBoundingClientRect().top ?? 0) - before);
  }
}

export type { Follow };

export function useFollow(): Follow {
  return useMemo(() => new Follow(), []);
}
