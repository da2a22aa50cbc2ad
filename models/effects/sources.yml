sources:
  - name: workaudit
    schema: "{{ target.schema }}"
    tables:
      - name: tool_calls
        identifier: workaudit_raw__tool_calls
        description: The tool calls of the last load, with a stand-in for each argument's value.
