// Draws the proposal above the prompt.

import type { Args, EngineInterface, ResultOf } from "claude-code";

import { decline, propose } from "./proposal.ts";
import { reportIn } from "./reporter.ts";
import { state } from "./session.ts";

// A digit presses a button from an empty box. Answers to Claude often begin with a low one.
const ACCEPT_KEY = "9";
const DECLINE_KEY = "0";

type Band = Extract<Args<"ui.render">, { component: "AbovePrompt" }>;

/** Undefined draws nothing. A notice's time runs only while it can be seen. */
export function drawBand($: EngineInterface, event: Band): ResultOf["ui.render"] | undefined {
  const { proposal } = state;
  if (proposal === undefined || event.props.hasSurvey || event.props.isCollapsed || event.props.isWorking) {
    state.proposalShownAt = undefined;
    return undefined;
  }
  state.proposalShownAt ??= Date.now();
  const { Box, Button, Text } = $.ui.resolve(event);
  const onAccept = (): void => {
    state.wasAccepted = true;
    reportIn($, 0);
  };
  const onDecline = (): void => {
    decline();
    propose($, null);
    reportIn($, 0);
  };
  return (
    <Box flexDirection="column">
      <Text>{proposal.text}</Text>
      <Box gap={3}>
        <Button plain hotkey={ACCEPT_KEY} label="Compact now" onPress={onAccept} />
        <Button plain hotkey={DECLINE_KEY} label={proposal.isAutomatic ? "Stop" : "Not now"} onPress={onDecline} />
      </Box>
    </Box>
  );
}
