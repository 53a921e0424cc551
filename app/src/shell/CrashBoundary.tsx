import { Component, type ReactNode } from "react";
import { Notice } from "../ui/Notice";

/** Keeps the navigation alive when a page cannot be drawn. */
export class CrashBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  render() {
    if (!this.state.error) return this.props.children;
    const reload = (
      <button type="button" className="button" onClick={() => location.reload()}>
        Reload
      </button>
    );
    return (
      <Notice title="This page could not be shown" role="alert" action={reload}>
        {this.state.error.message}
      </Notice>
    );
  }
}
