# `open` has only the limits that the caller's key names (see key_limits.py); the others have their own.
model_list:
  - model_name: open
    litellm_params: &upstream { model: openai/upstream, api_base: os.environ/UPSTREAM, api_key: none }
  - model_name: five-at-once
    litellm_params: { <<: *upstream, max_parallel_requests: 5 }
  - model_name: 150-a-minute
    litellm_params: { <<: *upstream, rpm: 150, max_parallel_requests: 100 }
router_settings:
  # Its own retries would turn refusals into delay.
  num_retries: 0
  disable_cooldowns: true
  optional_pre_call_checks: [enforce_model_rate_limits]
litellm_settings:
  telemetry: false
  use_chat_completions_url_for_anthropic_messages: true
general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
  custom_auth: key_limits.auth
