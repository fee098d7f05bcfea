# The model behind each tier, on each backend. An agent's "model" names its tier.
sonnet: {copilot: claude-sonnet-5.5, claude: claude-sonnet-5-5, openai: gpt-5.4-mini, gemini: gemini-2.5-flash}
opus: {copilot: claude-opus-5.5, claude: claude-opus-5-5, openai: gpt-5.4, gemini: gemini-2.5-pro}
