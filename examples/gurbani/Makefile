# make harnesses CORPUS=path/to/corpus.jsonl.gz [TARGET=http://host:7777] [ATTACKS='attacks/*.jsonl']
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
SEARCHPROOF ?= $(firstword $(wildcard $(HERE)../../.venv/bin/searchproof) searchproof)
BASELINES ?= .searchproof/baselines
ON = --config "$(HERE)searchproof.toml" --corpus "$(CORPUS)" $(if $(TARGET),--target '$(TARGET)')

ifeq ($(strip $(CORPUS)),)
$(error give the path of the corpus, as in: make harnesses CORPUS=path/to/corpus.jsonl.gz)
endif

.PHONY: harnesses baselines compare

# recall roundtrip, casual and chaos, with the gates in searchproof.toml; then your own attacks, if any.
harnesses:
	$(SEARCHPROOF) run $(ON)
	$(if $(ATTACKS),$(SEARCHPROOF) recall chaos '$(ATTACKS)' $(ON))

# Before a change to the engine.
baselines: baseline-roundtrip baseline-casual baseline-chaos

# After it: fails on any case that was lost.
compare: compare-roundtrip compare-casual compare-chaos

baseline-%:
	$(SEARCHPROOF) recall $* $(ON) --save-baseline "$(BASELINES)/$*.json"

compare-%:
	$(SEARCHPROOF) recall $* $(ON) --baseline "$(BASELINES)/$*.json"

-include contract.mk
