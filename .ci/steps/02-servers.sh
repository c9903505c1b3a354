# llama-server, nginx, LiteLLM and the official SDKs. The tests start them.
FANOUT_SERVERS=$(tests/servers/install)
export FANOUT_SERVERS
