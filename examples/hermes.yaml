# Merge this into ~/.hermes/config.yaml. The workspace is any folder that exists.
# Hermes passes on few environment variables, so keep the Telegram token in evolve's config.toml.
mcp_servers:
  evolve:
    command: evolve
    args: [serve, --workspace, ~/.hermes]
