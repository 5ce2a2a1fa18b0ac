// Draws one thing above the prompt: a menu, the proposal, or the plain line.

import type { Args, EngineInterface, ResultOf } from "claude-code";

import { decline, propose } from "./proposal.ts";
import type { Effect, Menu, Proposal } from "./protocol.ts";
import { reportIn } from "./reporter.ts";
import { state } from "./session.ts";
import { take } from "./ways.ts";

// A digit presses a button from an empty box. Answers to Claude often begin with a low one.
const ACCEPT_KEY = "9";
const DECLINE_KEY = "0";
const KEYS: Record<Effect, string> = { goOn: DECLINE_KEY, stop: DECLINE_KEY, compact: ACCEPT_KEY, clear: "8" };

type Band = Extract<Args<"ui.render">, { component: "AbovePrompt" }>;

/** Undefined draws nothing. A notice's time runs only while it can be seen. */
export function drawBand($: EngineInterface, event: Band): ResultOf["ui.render"] | undefined {
  const { line, menu, proposal } = state;
  const isHidden = event.props.hasSurvey || event.props.isCollapsed || event.props.isWorking;
  if (proposal !== undefined && !isHidden) {
    state.proposalShownAt ??= Date.now();
    return drawProposal($, event, proposal);
  }
  state.proposalShownAt = undefined;
  if (isHidden) {
    return undefined;
  }
  if (menu !== undefined && state.journal.resumed?.wasAnswered === false) {
    return drawMenu($, event, menu);
  }
  const { Text } = $.ui.resolve(event);
  return line === undefined ? undefined : <Text dimColor>{line}</Text>;
}

function drawMenu($: EngineInterface, event: Band, menu: Menu): ResultOf["ui.render"] {
  const { Box, Button, Text } = $.ui.resolve(event);
  const pick = (effect: Effect): void => {
    take($, effect);
    $.ui.invalidate("ui.render");
  };
  return (
    <Box flexDirection="column">
      <Text color="warning">{`cachepin: ${menu.text}`}</Text>
      {menu.ways.map(({ label, effect }) => (
        <Button
          plain
          hotkey={KEYS[effect]}
          label={label}
          onPress={() => {
            pick(effect);
          }}
        />
      ))}
    </Box>
  );
}

function drawProposal($: EngineInterface, event: Band, proposal: Proposal): ResultOf["ui.render"] {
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
