name: Kafka Contract Validator
description: Fails a pull request that breaks a data contract, and says what breaks, for whom, and what to do.
branding: {icon: check-circle, color: green}

inputs:
  command:
    description: Either check, for the changes to contracts, or audit, for a contract's quality checks over data.
    default: check
  path:
    description: Checks only the contracts in this folder.
    default: ""
  base:
    description: The git ref to compare with. By default the pull request's target, or what a push started from.
    default: ""
  state:
    description: A dbt manifest of the base commit. By default the base's models are read from git.
    default: ""
  strict:
    description: With true, does not assume that producers send only declared fields.
    default: "false"
  depth:
    description: How many levels of dbt models to follow. By default all.
    default: ""
  policy:
    description: The policy's file. By default the policy.yaml in or above each contract's folder.
    default: ""
  traffic:
    description: A file of events, or kafka:TOPIC, to run the old and the new version over.
    default: ""
  max-new-quarantine:
    description: The largest share of that traffic that may be newly quarantined, such as 0.01.
    default: ""
  contract:
    description: For audit, the contract's file.
    default: ""
  source:
    description: For audit, a file of data or kafka:TOPIC.
    default: ""
  tables:
    description: For audit, the other tables that its checks name, one NAME=SOURCE a line.
    default: ""

outputs:
  report:
    description: The path of the Markdown report, such as for a comment on the pull request.
    value: ${{ steps.check.outputs.report }}

# Inputs and event data reach the scripts only as environment variables, so none of it can run as code.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install the validator
      id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # This Python finds its shared library by itself only under /opt/hostedtoolcache, and self-hosted runners and
        # container jobs keep it elsewhere. The path is set for this action's steps alone, to leave the job's as it is.
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        echo "libraries=$LD_LIBRARY_PATH" >> "$GITHUB_OUTPUT"
        venv="$RUNNER_TEMP/kafka-contract-validator"
        "$PYTHON" -m venv "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/requirements.lock" "${GITHUB_ACTION_PATH}[all]"
        echo "validator=$venv/bin/validator" >> "$GITHUB_OUTPUT"

    - name: Run the validator
      id: check
      shell: bash
      env:
        VALIDATOR: ${{ steps.install.outputs.validator }}
        LIBRARIES: ${{ steps.install.outputs.libraries }}
        COMMAND: ${{ inputs.command }}
        CONTRACTS: ${{ inputs.path }}
        BASE: ${{ inputs.base }}
        STATE: ${{ inputs.state }}
        STRICT: ${{ inputs.strict }}
        DEPTH: ${{ inputs.depth }}
        POLICY: ${{ inputs.policy }}
        TRAFFIC: ${{ inputs.traffic }}
        MAX_NEW_QUARANTINE: ${{ inputs.max-new-quarantine }}
        CONTRACT: ${{ inputs.contract }}
        SOURCE: ${{ inputs.source }}
        TABLES: ${{ inputs.tables }}
        BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: |
        export LD_LIBRARY_PATH="$LIBRARIES"

        # In a container job the checkout belongs to another user, and git reads it only if it is marked as safe.
        count="${GIT_CONFIG_COUNT:-0}"
        export "GIT_CONFIG_KEY_$count=safe.directory" "GIT_CONFIG_VALUE_$count=$GITHUB_WORKSPACE"
        export GIT_CONFIG_COUNT=$((count + 1))

        refuse() { echo "::error::$1"; exit 2; }

        base() {
          if [[ -n "$BASE" ]]; then
            printf %s "$BASE"
          elif [[ -n "${GITHUB_BASE_REF:-}" ]]; then
            printf %s "origin/$GITHUB_BASE_REF"
          elif [[ "$BEFORE" == *[1-9a-f]* ]]; then # All zeros on a new branch.
            printf %s "$BEFORE"
          else
            printf %s "origin/$DEFAULT_BRANCH"
          fi
        }

        check_arguments() {
          [[ "$STRICT" == true || "$STRICT" == false ]] || refuse "The input 'strict' must be true or false."
          arguments=("--base=$(base)")
          [[ "$STRICT" == false ]] || arguments+=(--strict)
          [[ -z "$STATE" ]] || arguments+=("--state=$STATE")
          [[ -z "$DEPTH" ]] || arguments+=("--depth=$DEPTH")
          [[ -z "$POLICY" ]] || arguments+=("--policy=$POLICY")
          [[ -z "$TRAFFIC" ]] || arguments+=("--traffic=$TRAFFIC")
          [[ -z "$MAX_NEW_QUARANTINE" ]] || arguments+=("--max-new-quarantine=$MAX_NEW_QUARANTINE")
          [[ -z "$CONTRACTS" ]] || arguments+=(-- "$CONTRACTS")
        }

        audit_arguments() {
          [[ -n "$CONTRACT" && -n "$SOURCE" ]] || refuse "An audit needs the inputs 'contract' and 'source'."
          arguments=()
          while read -r table; do
            [[ -z "$table" ]] || arguments+=("--table=$table")
          done <<< "${TABLES//$'\r'/}"
          arguments+=(-- "$CONTRACT" "$SOURCE")
        }

        case "$COMMAND" in
          check) check_arguments ;;
          audit) audit_arguments ;;
          *) refuse "The input 'command' must be check or audit." ;;
        esac

        report="$(mktemp "$RUNNER_TEMP/contract-$COMMAND.XXXXXX")"
        status=0
        "$VALIDATOR" "$COMMAND" --format markdown "${arguments[@]}" > "$report" || status=$?
        ((status <= 1)) || exit "$status"
        cat "$report" >> "$GITHUB_STEP_SUMMARY"
        echo "report=$report" >> "$GITHUB_OUTPUT"
        "$VALIDATOR" "$COMMAND" --format github "${arguments[@]}" || status=$?
        exit "$status"
