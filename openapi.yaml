openapi: 3.1.0
info:
  title: Baton
  description: Conversations with agents, and the handoffs between them. Each operation names the weakest role that may call it.
  license:
    name: Apache-2.0
  version: 0.1.0
paths:
  /healthz:
    get:
      summary: 'Liveness: the process is running'
      operationId: health
      responses:
        '200':
          description: Alive.
          content:
            text/plain:
              schema:
                type: string
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      tags:
      - server
  /metrics:
    get:
      summary: Prometheus metrics
      description: They name no tenant, project or agent. With `BATON_METRICS_LISTEN` they are served only there.
      operationId: metrics
      responses:
        '200':
          description: OpenMetrics 1.0.
          content:
            application/openmetrics-text:
              schema:
                type: string
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      tags:
      - server
  /openapi.json:
    get:
      summary: This document, as JSON
      operationId: openapi_json
      responses:
        '200':
          description: OpenAPI 3.1.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: true
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      tags:
      - server
  /openapi.yaml:
    get:
      summary: This document
      operationId: openapi
      responses:
        '200':
          description: OpenAPI 3.1.
          content:
            application/yaml:
              schema:
                type: object
                additionalProperties: true
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      tags:
      - server
  /readyz:
    get:
      summary: 'Readiness: a turn can commit, and the server is not shutting down'
      operationId: readiness
      responses:
        '200':
          description: Ready.
          content:
            text/plain:
              schema:
                type: string
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      tags:
      - server
  /v1/activity:
    get:
      summary: Follow the tenant's activity over SSE
      description: |-
        An event says that conversations, turns or traces may have changed, and not how. One comes at once, then at most one a
        second, and at least one every ten.
      operationId: follow_activity
      responses:
        '200':
          description: Each `data` line is `{"type":"changed"}`.
          content:
            text/event-stream:
              schema:
                $ref: '#/components/schemas/ServerSentEvent'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - operator
      tags:
      - activity
  /v1/article-embeddings:
    post:
      summary: Embed articles ahead of a deploy
      description: |-
        A deploy embeds whatever is new, which takes minutes for thousands of articles. Sending them here first, a few at a
        time, keeps each request short. It changes no project.
      operationId: embed_articles
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ArticleBatch'
        required: true
      responses:
        '200':
          description: Embedded, now or earlier.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/EmbeddedArticles'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - article-embeddings
  /v1/audit:
    get:
      summary: Read the audit log, oldest first
      operationId: list_audit
      parameters:
      - name: actor
        in: query
        required: false
        schema:
          type: string
      - name: action
        in: query
        required: false
        schema:
          type: string
      - name: subject
        in: query
        required: false
        schema:
          type: string
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/List_AuditEntry'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - audit
  /v1/callbacks/{id}:
    post:
      summary: Post a remote agent's result
      description: 'An agent on a route with `ASYNC: true` is given this URL and its token. One that is no longer awaited gets a 409.'
      operationId: call_back
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        description: 'A reply of `PROTOCOL: rest`, or an A2A push notification.'
        content:
          application/json:
            schema:
              type: object
              additionalProperties: {}
              propertyNames:
                type: string
        required: true
      responses:
        '202':
          description: Stored. It counts once, however often it is sent.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - callback: []
      tags:
      - callbacks
  /v1/conversations:
    get:
      summary: List or search conversations, oldest first
      operationId: list_conversations
      parameters:
      - name: q
        in: query
        description: |-
          Words that must all be in one message or in the replies to it, or a conversation's id, or the last eight
          characters of one. Results are in the order of the messages found. A page may be short, or even empty,
          without being the last.
        required: false
        schema:
          type: string
          maxLength: 200
      - name: project
        in: query
        required: false
        schema:
          type: string
      - name: user_id
        in: query
        required: false
        schema:
          type: string
      - name: version
        in: query
        required: false
        schema:
          type: integer
          format: int32
      - name: status
        in: query
        required: false
        schema:
          type: string
          enum:
          - active
          - escalated
          - completed
      - name: since
        in: query
        description: Started from this time on.
        required: false
        schema:
          type: string
          format: date-time
      - name: until
        in: query
        description: Started before this time.
        required: false
        schema:
          type: string
          format: date-time
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/List_ListedConversation'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      tags:
      - conversations
    post:
      summary: Start a conversation
      operationId: create_conversation
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat gets the same conversation, and runs nothing.
        required: false
        schema:
          type:
          - string
          - 'null'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewConversation'
        required: true
      responses:
        '201':
          description: Started.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Started'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      tags:
      - conversations
  /v1/conversations/{id}:
    get:
      summary: Read a conversation's state
      operationId: get_conversation
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Its state.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Conversation'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      - token: []
      tags:
      - conversations
    delete:
      summary: Erase a conversation
      description: Its messages, values, traces, vault and escalations go, and a running turn stops.
      operationId: erase_conversation
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Erased.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - conversations
    patch:
      summary: Update a conversation, in order with its turns
      operationId: update_conversation
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ConversationUpdate'
        required: true
      responses:
        '200':
          description: Updated.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Conversation'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      tags:
      - conversations
  /v1/conversations/{id}/ag-ui:
    post:
      summary: Run a turn over AG-UI
      description: When the last message is not the user's, nothing runs, and the answer is the stored transcript.
      operationId: run_conversation
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RunAgentInput'
        required: true
      responses:
        '200':
          description: AG-UI events.
          content:
            text/event-stream:
              schema:
                $ref: '#/components/schemas/ServerSentEvent'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      - token: []
      tags:
      - conversations
  /v1/conversations/{id}/agents/{agent}/view:
    get:
      summary: Read what one agent could see
      description: It covers the conversation's last 1,000 turns or 8 MiB. Protected values appear as tokens.
      operationId: get_agent_view
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: agent
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Oldest first.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AgentView'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - operator
      tags:
      - conversations
  /v1/conversations/{id}/cancel:
    post:
      summary: Cancel the running turn
      description: Its open call is dropped and it makes no more. What it has already done is kept, and it ends with the error `turn_cancelled`.
      operationId: cancel_turn
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
              - $ref: '#/components/schemas/Cancellation'
              - type: 'null'
      responses:
        '200':
          description: Asked. The turn may still finish first.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Cancellation'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      - token: []
      tags:
      - conversations
  /v1/conversations/{id}/events:
    get:
      summary: Follow a conversation's events over SSE
      operationId: follow_events
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: after
        in: query
        description: Sends the stored events after this `seq` first. 0 is the beginning. Without it, only new events come.
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: cursor
        in: query
        description: An event's `cursor`, in place of `after`. One that the database has lost gets `history_rewound`.
        required: false
        schema:
          type: string
      - name: running
        in: query
        description: If a turn is running, sends `turn_running` first, and that turn's deltas from the start of its reply.
        required: false
        schema:
          type: boolean
      - name: Last-Event-ID
        in: header
        description: The last SSE `id` that you got, which is a `cursor`, or a `seq`. It overrides the query.
        required: false
        schema:
          type:
          - string
          - 'null'
      responses:
        '200':
          description: Each `data` line is a ClientEvent.
          content:
            text/event-stream:
              schema:
                $ref: '#/components/schemas/ServerSentEvent'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      - token: []
      tags:
      - conversations
  /v1/conversations/{id}/messages:
    get:
      summary: Read the transcript
      description: A `chat` key or a token reads the user's own values. Operators and admins read tokens.
      operationId: list_messages
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/List_TranscriptItem'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      - token: []
      tags:
      - conversations
    post:
      summary: Send a message, and get the reply
      operationId: send_message
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: A repeat gets the first turn's reply, and runs nothing.
        required: false
        schema:
          type:
          - string
          - 'null'
      - name: Prefer
        in: header
        description: '`respond-async` answers 202 once the message is stored.'
        required: false
        schema:
          type:
          - string
          - 'null'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewMessage'
        required: true
      responses:
        '200':
          description: 'The reply. With `Accept: text/event-stream`, the turn''s events.'
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Reply'
            text/event-stream:
              schema:
                $ref: '#/components/schemas/ServerSentEvent'
        '202':
          description: Stored. Follow the conversation's events for the reply.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Accepted'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      - token: []
      tags:
      - conversations
  /v1/conversations/{id}/model-calls:
    get:
      summary: Read a conversation's model calls
      description: Protected values are tokens. The first 1,000 turns are covered.
      operationId: list_model_calls
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: turn
        in: query
        required: false
        schema:
          type: integer
          format: int32
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/List_ModelCall'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - operator
      tags:
      - conversations
  /v1/conversations/{id}/tokens:
    post:
      summary: Make a token that opens only this conversation, for a browser to hold
      operationId: create_token
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
              - $ref: '#/components/schemas/NewToken'
              - type: 'null'
      responses:
        '201':
          description: Shown only once.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Token'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      tags:
      - conversations
  /v1/conversations/{id}/ws:
    get:
      summary: Open a WebSocket
      description: Send ClientFrame, and receive ClientEvent. A browser offers the subprotocols `baton` and its token.
      operationId: open_socket
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: after
        in: query
        description: Sends the stored events after this `seq` first. 0 is the beginning. Without it, only new events come.
        required: false
        schema:
          type: integer
          format: int32
          minimum: 0
      - name: cursor
        in: query
        description: An event's `cursor`, in place of `after`. One that the database has lost gets `history_rewound`.
        required: false
        schema:
          type: string
      - name: running
        in: query
        description: If a turn is running, sends `turn_running` first, and that turn's deltas from the start of its reply.
        required: false
        schema:
          type: boolean
      responses:
        '101':
          description: Open.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      - token: []
      tags:
      - conversations
  /v1/escalations:
    get:
      summary: List escalations
      description: The oldest comes first, unless `sort` is given. A list has tokens for all protected values.
      operationId: list_escalations
      parameters:
      - name: status
        in: query
        required: false
        schema:
          type: string
          enum:
          - open
          - claimed
          - resolved
      - name: conversation_id
        in: query
        required: false
        schema:
          type: string
      - name: project
        in: query
        required: false
        schema:
          type: string
      - name: mine
        in: query
        description: Only the cases that you hold, or with `false` only the others.
        required: false
        schema:
          type: boolean
      - name: sort
        in: query
        description: '`priority` puts the most urgent first, and of those the one that is due first.'
        required: false
        schema:
          type: string
          enum:
          - created
          - priority
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/List_Escalation'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - desk
      tags:
      - escalations
  /v1/escalations/counts:
    get:
      summary: Count the unresolved escalations
      operationId: count_escalations
      responses:
        '200':
          description: The counts.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Queue'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - desk
      tags:
      - escalations
  /v1/escalations/{id}:
    get:
      summary: Read an escalation
      description: |-
        Its holder reads names, contact details, addresses and the fields in `reveal` in plain form. An operator's or an
        admin's API key reads those fields with no claim. Each such reading is audited.
      operationId: get_escalation
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: reveal
        in: query
        description: '`false` gives only tokens, and so adds nothing to the audit log. Use it to poll.'
        required: false
        schema:
          type: boolean
      responses:
        '200':
          description: The case.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WholeEscalation'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - desk
      tags:
      - escalations
  /v1/escalations/{id}/claim:
    post:
      summary: Claim an escalation
      description: The claim belongs to your credential. Another's claim, reply, decision or release is then a 409.
      operationId: claim_escalation
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Claim'
        required: true
      responses:
        '200':
          description: Claimed.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Escalation'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - desk
      tags:
      - escalations
    delete:
      summary: Put an escalation back in the queue
      operationId: release_escalation
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Open again.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Escalation'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - desk
      tags:
      - escalations
  /v1/escalations/{id}/messages:
    get:
      summary: Read the messages that the escalation lets a person see
      description: Its holder reads names, contact details and addresses in plain form, and each page that has any is audited.
      operationId: list_escalation_messages
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/List_DeskMessage'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - desk
      tags:
      - escalations
    post:
      summary: Say something to the customer
      operationId: send_escalation_message
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: A repeat sends nothing.
        required: false
        schema:
          type:
          - string
          - 'null'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewDeskMessage'
        required: true
      responses:
        '200':
          description: Sent.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Reply'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - desk
      tags:
      - escalations
  /v1/escalations/{id}/read:
    post:
      summary: Mark the customer's messages as read
      operationId: mark_escalation_read
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReadMark'
        required: true
      responses:
        '204':
          description: They no longer count as `unread`.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - desk
      tags:
      - escalations
  /v1/escalations/{id}/resolve:
    post:
      summary: Resolve an escalation, which runs `on_human_complete`
      operationId: resolve_escalation
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: A repeat gets the first answer.
        required: false
        schema:
          type:
          - string
          - 'null'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Resolution'
        required: true
      responses:
        '200':
          description: What followed. An operator or an admin gets every agent's messages.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Resolved'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - desk
      tags:
      - escalations
  /v1/identity-provider:
    get:
      summary: Read the identity provider's settings
      operationId: get_identity_provider
      responses:
        '200':
          description: Without the client's secret.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/IdentityProvider'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - identity-provider
    put:
      summary: Set the identity provider that people sign in to the console with
      description: Refused if its configuration cannot be read. Everyone who signed in under the earlier settings is signed out.
      operationId: set_identity_provider
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ProviderSettings'
        required: true
      responses:
        '204':
          description: Sealed and stored.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - identity-provider
    delete:
      summary: Turn single sign-on off
      operationId: remove_identity_provider
      responses:
        '204':
          description: Removed. Everyone who signed in with it is signed out.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - identity-provider
  /v1/keys:
    get:
      summary: List keys
      operationId: list_keys
      parameters:
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/List_ApiKey'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - keys
    post:
      summary: Make a key
      description: A console session may do so only within 10 minutes of a single sign-on.
      operationId: create_key
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewKey'
        required: true
      responses:
        '201':
          description: Made.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ApiKey'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - keys
  /v1/keys/{id}:
    delete:
      summary: Revoke a key
      operationId: revoke_key
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Revoked, with the tokens that it made. Other replicas follow within seconds.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - keys
  /v1/models:
    get:
      summary: List the tenant's own models
      operationId: list_models
      parameters:
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/List_Model'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - models
  /v1/models/{name}:
    put:
      summary: Set one of the tenant's own models
      description: ABL refers to it by `name`. The one named `default` replaces the server's.
      operationId: set_model
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ModelSettings'
        required: true
      responses:
        '204':
          description: Sealed and stored.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - models
    delete:
      summary: Remove a model
      operationId: remove_model
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Removed.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - models
  /v1/models/{name}/test:
    post:
      summary: Test one of the tenant's own models
      description: Has it make a streamed tool call and take the result.
      operationId: test_model
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: What worked, and what did not.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModelTest'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - models
  /v1/projects:
    get:
      summary: List projects, each with its current version
      operationId: list_projects
      parameters:
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/List_Version'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - projects
  /v1/projects/{project}:
    get:
      summary: Read a project's current version
      operationId: get_project
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: The project.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Project'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - projects
  /v1/projects/{project}/a2a:
    post:
      tags:
      - protocols
      summary: Call the project as an A2A agent
      description: 'A2A 1.0 over JSON-RPC: `SendMessage`, `SendStreamingMessage`, `GetTask`, `SubscribeToTask` and `CancelTask`.'
      operationId: call_a2a
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: true
        required: true
      responses:
        '200':
          description: A JSON-RPC response, or a stream of them.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: true
            text/event-stream:
              schema:
                $ref: '#/components/schemas/ServerSentEvent'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
  /v1/projects/{project}/a2a/.well-known/agent-card.json:
    get:
      tags:
      - protocols
      summary: Read the project's A2A agent card
      operationId: get_agent_card
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: An A2A 1.0 `AgentCard`.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: true
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
  /v1/projects/{project}/ag-ui:
    post:
      summary: Run a turn over AG-UI, with a conversation for each `threadId`
      operationId: run_thread
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: user_id
        in: query
        description: The end user. Each has threads of their own, whatever `threadId` their browser sends.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RunAgentInput'
        required: true
      responses:
        '200':
          description: AG-UI events.
          content:
            text/event-stream:
              schema:
                $ref: '#/components/schemas/ServerSentEvent'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      tags:
      - projects
  /v1/projects/{project}/agents/{agent}/schema:
    get:
      summary: Read the JSON Schema of the handoff object that an agent takes
      operationId: get_agent_schema
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: agent
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: From its `ACCEPTS`, or else its `GATHER` and `MEMORY`.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: true
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      tags:
      - projects
  /v1/projects/{project}/flows:
    get:
      summary: Read what data can reach each agent of the current version
      operationId: get_flows
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: As `baton flows --format json` gives it.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: true
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - projects
  /v1/projects/{project}/mcp:
    post:
      tags:
      - protocols
      summary: Call the project as an MCP server
      description: MCP over streamable HTTP, with tools to start, continue and read a conversation.
      operationId: call_mcp
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: user_id
        in: query
        description: The end user. Conversations start under this id, and no other user's can be reached.
        required: false
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: true
        required: true
      responses:
        '200':
          description: A JSON-RPC response.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: true
        '202':
          description: A notification was taken.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
  /v1/projects/{project}/replays:
    post:
      summary: Replay stored conversations on changed agents
      description: Models and tools answer from the recording, nothing is stored, and protected values appear as tokens.
      operationId: replay
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewReplay'
        required: true
      responses:
        '200':
          description: What would differ.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Replay'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - projects
  /v1/projects/{project}/threads/{thread}:
    delete:
      summary: Erase a named thread
      description: All of its conversations go, and its name with them.
      operationId: erase_thread
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: thread
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Nothing of this thread is left.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - projects
  /v1/projects/{project}/threads/{thread}/messages:
    post:
      summary: Send a message to a named thread, and get the reply
      description: The thread's first message starts a conversation, and so does its first after that has completed.
      operationId: send_thread_message
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: thread
        in: path
        description: Your own name for it, such as a phone number.
        required: true
        schema:
          type: string
      - name: Idempotency-Key
        in: header
        description: A repeat gets the first reply and runs nothing, even once the thread has a new conversation.
        required: false
        schema:
          type:
          - string
          - 'null'
      - name: Prefer
        in: header
        description: '`respond-async` answers 202 once the message is stored, and is next to run.'
        required: false
        schema:
          type:
          - string
          - 'null'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ThreadMessage'
        required: true
      responses:
        '200':
          description: 'The reply. With `Accept: text/event-stream`, the turn''s events.'
          headers:
            Conversation-Id:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ThreadReply'
            text/event-stream:
              schema:
                $ref: '#/components/schemas/ServerSentEvent'
        '202':
          description: Stored. The project's event webhook gets the reply.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ThreadAccepted'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - chat
      tags:
      - projects
  /v1/projects/{project}/versions:
    get:
      summary: List a project's versions, oldest first
      operationId: list_versions
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/List_VersionStanding'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - projects
    post:
      summary: Deploy a new version
      description: New conversations use it, and open ones stay on theirs. A project that does not compile changes nothing.
      operationId: deploy_project
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Upload'
        required: true
      responses:
        '200':
          description: The same as the current version.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Deployment'
        '201':
          description: Deployed.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Deployment'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - projects
  /v1/projects/{project}/versions/{version}:
    get:
      summary: Read a version's files
      operationId: get_version
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: version
        in: path
        required: true
        schema:
          type: integer
          format: int32
      responses:
        '200':
          description: As it was deployed.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/VersionSource'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - projects
  /v1/projects/{project}/versions/{version}/changes:
    get:
      summary: Compare a version with another
      operationId: compare_versions
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: version
        in: path
        required: true
        schema:
          type: integer
          format: int32
      - name: since
        in: query
        description: The version to compare with. It may be the later one.
        required: true
        schema:
          type: integer
          format: int32
      responses:
        '200':
          description: What going from `since` to this version changes.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Changes'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - projects
  /v1/projects/{project}/versions/{version}/retire:
    post:
      summary: Retire a version
      description: Its agents never run again. Its open conversations end or escalate, and those with a person end when resolved.
      operationId: retire
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: version
        in: path
        required: true
        schema:
          type: integer
          format: int32
      requestBody:
        content:
          application/json:
            schema:
              oneOf:
              - $ref: '#/components/schemas/Retirement'
              - type: 'null'
      responses:
        '200':
          description: Retired.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/VersionStanding'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - projects
  /v1/projects/{project}/versions/{version}/rollback:
    post:
      summary: Roll back to a version
      description: New conversations use it, and open ones stay on theirs. Where its retention is shorter, the longer period stays.
      operationId: roll_back
      parameters:
      - name: project
        in: path
        required: true
        schema:
          type: string
      - name: version
        in: path
        required: true
        schema:
          type: integer
          format: int32
      responses:
        '200':
          description: It is the current version.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/VersionStanding'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - projects
  /v1/secrets:
    get:
      summary: List secrets by name
      operationId: list_secrets
      parameters:
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/List_Secret'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - secrets
  /v1/secrets/{name}:
    put:
      summary: Set a secret, for tools, remote agents and webhooks to name
      operationId: set_secret
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SecretValue'
        required: true
      responses:
        '204':
          description: Sealed and stored.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - secrets
    delete:
      summary: Remove a secret
      operationId: remove_secret
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Removed.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - secrets
  /v1/session:
    get:
      summary: Read the cookie's session
      operationId: get_session
      responses:
        '200':
          description: Signed in.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - desk
      tags:
      - session
    post:
      summary: Exchange a key for a session cookie
      description: For 12 hours the cookie has the key's role, except that it opens no WebSocket, and reads protected values only in a case that it holds.
      operationId: sign_in
      responses:
        '201':
          description: Signed in.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - desk
      tags:
      - session
    delete:
      summary: End the cookie's session
      operationId: sign_out
      responses:
        '204':
          description: Signed out. Other replicas follow within seconds.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - desk
      tags:
      - session
  /v1/session/sso/finish:
    post:
      summary: Finish a sign-in with the tenant's identity provider
      description: Sets a session cookie, with the strongest role that the person's groups give them.
      operationId: finish_sign_in
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SignInFinish'
        required: true
      responses:
        '201':
          description: Signed in.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Session'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      tags:
      - session
  /v1/session/sso/start:
    post:
      summary: Start a sign-in with the tenant's identity provider
      operationId: start_sign_in
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SignInStart'
        required: true
      responses:
        '200':
          description: Started.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SignInTicket'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      tags:
      - session
  /v1/traces:
    get:
      summary: Query trace events, oldest first
      operationId: list_traces
      parameters:
      - name: conversation_id
        in: query
        required: false
        schema:
          type: string
      - name: user_id
        in: query
        required: false
        schema:
          type: string
      - name: project
        in: query
        required: false
        schema:
          type: string
      - name: version
        in: query
        required: false
        schema:
          type: integer
          format: int32
      - name: type
        in: query
        description: One type, or several with commas.
        required: false
        schema:
          type: string
      - name: agent
        in: query
        required: false
        schema:
          type: string
      - name: to
        in: query
        description: The target of a crossing.
        required: false
        schema:
          type: string
      - name: outcome
        in: query
        description: Such as success, rejected, blocked, error or timeout, or several with commas.
        required: false
        schema:
          type: string
      - name: trace_id
        in: query
        required: false
        schema:
          type: string
      - name: since
        in: query
        description: From this time on.
        required: false
        schema:
          type: string
          format: date-time
      - name: until
        in: query
        description: Before this time.
        required: false
        schema:
          type: string
          format: date-time
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/TracePage'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - operator
      tags:
      - traces
  /v1/turns:
    get:
      summary: List turns across conversations, oldest first
      operationId: list_turns
      parameters:
      - name: outcome
        in: query
        description: The turns that usage counts as `errors`, or as `not_understood`. Without it, every turn but a conversation's start.
        required: false
        schema:
          type: string
          enum:
          - error
          - not_understood
      - name: project
        in: query
        required: false
        schema:
          type: string
      - name: version
        in: query
        required: false
        schema:
          type: integer
          format: int32
      - name: user_id
        in: query
        required: false
        schema:
          type: string
      - name: since
        in: query
        description: From this time on.
        required: false
        schema:
          type: string
          format: date-time
      - name: until
        in: query
        description: Before this time.
        required: false
        schema:
          type: string
          format: date-time
      - name: limit
        in: query
        description: 100 unless set.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: cursor
        in: query
        description: A previous page's `next_cursor`.
        required: false
        schema:
          type: string
      - name: order
        in: query
        required: false
        schema:
          type: string
          enum:
          - asc
          - desc
      responses:
        '200':
          description: A page.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/List_TurnSummary'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - operator
      tags:
      - turns
  /v1/usage:
    get:
      summary: Read the tenant's limits, and its usage over a period
      description: Other replicas' figures are up to a second old, and one that crashes loses its last second's.
      operationId: get_usage
      parameters:
      - name: since
        in: query
        description: Rounded down to a step. Midnight UTC unless set.
        required: false
        schema:
          type: string
          format: date-time
      - name: until
        in: query
        description: Now unless set.
        required: false
        schema:
          type: string
          format: date-time
      - name: step
        in: query
        description: '`day` unless set. Minutes are kept for a day, and hours for 400.'
        required: false
        schema:
          type: string
          enum:
          - minute
          - hour
          - day
      - name: project
        in: query
        description: Requests are counted for the tenant as a whole, so they are 0 for one project.
        required: false
        schema:
          type: string
      responses:
        '200':
          description: The totals, and the same for each step.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Usage'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - operator
      tags:
      - usage
  /v1/users/{user_id}:
    delete:
      summary: Erase an end user
      description: Their conversations in every project go, and their persistent memory.
      operationId: erase_user
      parameters:
      - name: user_id
        in: path
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Nothing of this user is left.
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - users
  /v1/users/{user_id}/export:
    get:
      summary: Export an end user's data
      description: 'Messages, values and memory are as the user would read them: their own values, with cards and sensitive fields masked.'
      operationId: export_user
      parameters:
      - name: user_id
        in: path
        required: true
        schema:
          type: string
      responses:
        '200':
          description: Sent as it is read. A failure cuts the connection.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Export'
        default:
          description: A problem document.
          content:
            application/problem+json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - key:
        - admin
      tags:
      - users
components:
  schemas:
    Accepted:
      type: object
      required:
      - turn
      properties:
        turn:
          type: integer
          format: int32
    Action:
      type: object
      required:
      - type
      - id
      - label
      properties:
        id:
          type: string
        label:
          type: string
        options:
          type: array
          items:
            $ref: '#/components/schemas/Choice'
        type:
          type: string
          description: '`button`, `select` or `input`.'
        value:
          type:
          - string
          - 'null'
    AgentView:
      type: object
      required:
      - first_turn
      - messages
      - received
      properties:
        first_turn:
          type: integer
          format: int32
          description: Messages from before this turn are left out.
        messages:
          type: array
          items:
            $ref: '#/components/schemas/SeenMessage'
        received:
          type: array
          items:
            $ref: '#/components/schemas/TraceEvent'
          description: The receipt of each thing that was given to it.
    ApiKey:
      type: object
      required:
      - id
      - role
      - name
      - created_at
      properties:
        created_at:
          type: string
          format: date-time
        id:
          type: string
        key:
          type:
          - string
          - 'null'
          description: Shown only when the key is made.
        name:
          type: string
        role:
          $ref: '#/components/schemas/Role'
    ArticleBatch:
      type: object
      required:
      - files
      properties:
        files:
          type: object
          description: Some files of `knowledge/`, by their path in the project's folder, and `baton.toml` if the project has one.
          additionalProperties:
            type: string
          propertyNames:
            type: string
      additionalProperties: false
    AuditEntry:
      type: object
      required:
      - id
      - at
      - actor
      - action
      - subject
      - details
      properties:
        action:
          type: string
          description: Such as `key.revoked`, `project.deployed`, `secret.set` or `user.erased`.
        actor:
          type: string
          description: A key's or a person's id, `cli` for a command that works directly in the database, or `retention` for the sweep.
        actor_name:
          type:
          - string
          - 'null'
          description: The key's or the person's name.
        at:
          type: string
          format: date-time
        details:
          type: object
          additionalProperties: true
        id:
          type: string
        subject:
          type: string
        subject_name:
          type:
          - string
          - 'null'
          description: When the subject is a key or a person.
    Cancellation:
      type: object
      properties:
        turn:
          type:
          - integer
          - 'null'
          format: int32
          description: In a request, cancel only if this is the running turn. In the answer, the turn that was running, if any.
      additionalProperties: false
    Changes:
      type: object
      required:
      - files
      - complete
      - new_flows
      - closed_flows
      properties:
        closed_flows:
          type: array
          items:
            type: object
            additionalProperties: true
          description: The reverse.
        complete:
          type: boolean
          description: False when lines past the first 10,000 are left out.
        files:
          type: array
          items:
            $ref: '#/components/schemas/FileChange'
          description: Those that differ. A deploy's overrides of `[config]` are listed as a file named `--config`.
        new_flows:
          type: array
          items:
            type: object
            additionalProperties: true
          description: What can reach each agent in this version and not in the other, in the form of the project's flows.
    Choice:
      type: object
      required:
      - value
      - label
      properties:
        label:
          type: string
        value:
          type: string
    ChosenAction:
      type: object
      description: One of the `actions` on the last reply.
      required:
      - id
      properties:
        id:
          type: string
        value:
          type:
          - string
          - 'null'
      additionalProperties: false
    Claim:
      type: object
      properties:
        name:
          type:
          - string
          - 'null'
          description: What the customer sees. The credential's own name, unless set.
        take_over:
          type: boolean
          description: Takes the case from whoever has it.
      additionalProperties: false
    ClientEvent:
      oneOf:
      - $ref: '#/components/schemas/ClientEventMessage'
      - $ref: '#/components/schemas/ClientEventAgentChanged'
      - $ref: '#/components/schemas/ClientEventTurnCompleted'
      - $ref: '#/components/schemas/ClientEventError'
      - $ref: '#/components/schemas/ClientEventDelta'
      - $ref: '#/components/schemas/ClientEventTurnRunning'
      - $ref: '#/components/schemas/ClientEventPong'
      discriminator:
        propertyName: type
        mapping:
          message: '#/components/schemas/ClientEventMessage'
          agent_changed: '#/components/schemas/ClientEventAgentChanged'
          turn_completed: '#/components/schemas/ClientEventTurnCompleted'
          error: '#/components/schemas/ClientEventError'
          delta: '#/components/schemas/ClientEventDelta'
          turn_running: '#/components/schemas/ClientEventTurnRunning'
          pong: '#/components/schemas/ClientEventPong'
    ClientEventAgentChanged:
      type: object
      required:
      - from
      - to
      - type
      properties:
        from:
          type: string
        to:
          type: string
        type:
          type: string
          enum:
          - agent_changed
        cursor:
          type:
          - string
          - 'null'
          description: Comes with `seq`. Resume from it, and you are told if a failover has lost the event.
        seq:
          type:
          - integer
          - 'null'
          format: int32
          description: Counts a conversation's stored events from 1. A delta, or an error about a frame, has none.
    ClientEventDelta:
      type: object
      required:
      - turn
      - attempt
      - agent
      - text
      - type
      properties:
        agent:
          type: string
        attempt:
          type: integer
          format: int32
          minimum: 0
        text:
          type: string
        turn:
          type: integer
          format: int32
        type:
          type: string
          enum:
          - delta
        cursor:
          type:
          - string
          - 'null'
          description: Comes with `seq`. Resume from it, and you are told if a failover has lost the event.
        seq:
          type:
          - integer
          - 'null'
          format: int32
          description: Counts a conversation's stored events from 1. A delta, or an error about a frame, has none.
      description: Text of a reply in progress. A new `attempt` replaces it, and so does the `message`.
    ClientEventError:
      type: object
      required:
      - code
      - message
      - type
      properties:
        code:
          type: string
        id:
          type:
          - string
          - 'null'
        message:
          type: string
        type:
          type: string
          enum:
          - error
        cursor:
          type:
          - string
          - 'null'
          description: Comes with `seq`. Resume from it, and you are told if a failover has lost the event.
        seq:
          type:
          - integer
          - 'null'
          format: int32
          description: Counts a conversation's stored events from 1. A delta, or an error about a frame, has none.
    ClientEventMessage:
      type: object
      required:
      - role
      - agent
      - text
      - type
      properties:
        actions:
          type: array
          items:
            $ref: '#/components/schemas/Action'
          description: Controls to show. Answer with `action`, or with a label as `text`.
        agent:
          type: string
        formats:
          type: object
          description: The same reply in other formats, such as `markdown`.
          additionalProperties:
            type: string
          propertyNames:
            type: string
        role:
          $ref: '#/components/schemas/Speaker'
        sensitive:
          type: boolean
          description: The message asks for a sensitive value, so the input should be masked.
        text:
          type: string
        tree:
          type: array
          items:
            $ref: '#/components/schemas/MarkdownNode'
          description: The reply's Markdown, parsed and safe to draw. Without it, `text` says it all.
        type:
          type: string
          enum:
          - message
        cursor:
          type:
          - string
          - 'null'
          description: Comes with `seq`. Resume from it, and you are told if a failover has lost the event.
        seq:
          type:
          - integer
          - 'null'
          format: int32
          description: Counts a conversation's stored events from 1. A delta, or an error about a frame, has none.
    ClientEventPong:
      type: object
      required:
      - type
      properties:
        type:
          type: string
          enum:
          - pong
        cursor:
          type:
          - string
          - 'null'
          description: Comes with `seq`. Resume from it, and you are told if a failover has lost the event.
        seq:
          type:
          - integer
          - 'null'
          format: int32
          description: Counts a conversation's stored events from 1. A delta, or an error about a frame, has none.
      description: The answer to a `ping` frame.
    ClientEventTurnCompleted:
      type: object
      required:
      - turn
      - agent
      - status
      - type
      properties:
        actions_closed:
          type: boolean
          description: The `actions` of earlier turns can no longer be used.
        agent:
          type: string
        id:
          type:
          - string
          - 'null'
          description: The `id` of the frame that began the turn, on the socket that sent it.
        language:
          type:
          - string
          - 'null'
          description: The conversation's language as a BCP 47 tag, in the turn that sets or changes it.
        status:
          $ref: '#/components/schemas/Status'
        turn:
          type: integer
          format: int32
        type:
          type: string
          enum:
          - turn_completed
        cursor:
          type:
          - string
          - 'null'
          description: Comes with `seq`. Resume from it, and you are told if a failover has lost the event.
        seq:
          type:
          - integer
          - 'null'
          format: int32
          description: Counts a conversation's stored events from 1. A delta, or an error about a frame, has none.
    ClientEventTurnRunning:
      type: object
      required:
      - turn
      - text
      - type
      properties:
        text:
          type: string
        turn:
          type: integer
          format: int32
        type:
          type: string
          enum:
          - turn_running
        cursor:
          type:
          - string
          - 'null'
          description: Comes with `seq`. Resume from it, and you are told if a failover has lost the event.
        seq:
          type:
          - integer
          - 'null'
          format: int32
          description: Counts a conversation's stored events from 1. A delta, or an error about a frame, has none.
      description: 'With `running=true`: the customer''s message of a turn that was running when the stream opened.'
    ClientFrame:
      type: object
      description: What a client sends over the socket.
      required:
      - type
      properties:
        action:
          oneOf:
          - $ref: '#/components/schemas/ChosenAction'
          - type: 'null'
        answers_turn:
          type:
          - integer
          - 'null'
          format: int32
          description: |-
            The last turn that the customer had seen when they wrote this. If an agent has replied since, the message is
            refused with `stale_answer`.
          minimum: 0
        id:
          type:
          - string
          - 'null'
          description: An idempotency key. The turn's `turn_completed` or `error` repeats it.
        text:
          type:
          - string
          - 'null'
        type:
          type: string
          enum:
          - message
          - ping
      additionalProperties: false
    ClientMessage:
      type: object
      required:
      - id
      - role
      properties:
        content:
          description: Text, or a list of text parts.
        id:
          type: string
        role:
          type: string
    Conversation:
      type: object
      required:
      - id
      - project
      - version
      - agent
      - status
      - turn
      - queued
      - last_seq
      - created_at
      - updated_at
      properties:
        agent:
          type: string
        created_at:
          type: string
          format: date-time
        id:
          type: string
        last_seq:
          type: integer
          format: int32
          description: The `seq` of the last event.
        project:
          type: string
        queued:
          type: integer
          format: int32
          description: Accepted turns that have not started.
        running_turn:
          type:
          - integer
          - 'null'
          format: int32
          description: The turn that a router is working on.
        status:
          $ref: '#/components/schemas/Status'
        turn:
          type: integer
          format: int32
          description: The last committed turn. The start is turn 0.
        updated_at:
          type: string
          format: date-time
        user_id:
          type:
          - string
          - 'null'
        version:
          type: integer
          format: int32
          description: The project version that it began with, and stays on.
    ConversationUpdate:
      type: object
      properties:
        language:
          type:
          - string
          - 'null'
        metadata:
          type:
          - object
          - 'null'
          description: Merged by key. Null removes a key.
          additionalProperties: true
        timezone:
          type:
          - string
          - 'null'
        values:
          type:
          - object
          - 'null'
          additionalProperties: true
      additionalProperties: false
    Current:
      type: object
      required:
      - connections
      - concurrent_turns
      properties:
        concurrent_turns:
          type: integer
          format: int64
        connections:
          type: integer
          format: int64
    Deployment:
      allOf:
      - $ref: '#/components/schemas/Version'
      - type: object
        required:
        - diagnostics
        - agents_needing_model
        - new_flows
        properties:
          agents_needing_model:
            type: array
            items:
              type: string
            description: Agents that cannot answer until a model is configured.
          diagnostics:
            type: array
            items:
              $ref: '#/components/schemas/Diagnostic'
            description: Warnings and notices.
          new_flows:
            type: array
            items:
              type: object
              additionalProperties: true
            description: What can reach each agent that could not in the version that was running, in the form of the project's flows.
    DeskMessage:
      allOf:
      - $ref: '#/components/schemas/Message'
      - type: object
        required:
        - number
        properties:
          number:
            type: integer
            format: int32
            description: Pass it as `cursor` to get what comes after.
            minimum: 0
    Diagnostic:
      allOf:
      - $ref: '#/components/schemas/Place'
      - type: object
        required:
        - code
        - severity
        - steps
        properties:
          code:
            type: string
          help:
            type:
            - string
            - 'null'
          severity:
            type: string
            description: error, warning or notice.
          steps:
            type: array
            items:
              $ref: '#/components/schemas/Place'
            description: Each hop of a policy's violation.
    DiffLine:
      type: object
      required:
      - status
      - text
      properties:
        after:
          type:
          - integer
          - 'null'
          description: Its number in this version.
          minimum: 0
        before:
          type:
          - integer
          - 'null'
          description: Its number in the other version.
          minimum: 0
        status:
          type: string
          description: added, removed or same.
        text:
          type: string
    Difference:
      type: object
      required:
      - turn
      - aspect
      - before
      - after
      properties:
        after:
          type: string
        aspect:
          type: string
          description: routing, crossed, calls, replies or protection. After routing or protection, the conversation is not followed further.
        before:
          type: string
        turn:
          type: integer
          format: int32
    EmbeddedArticles:
      type: object
      required:
      - articles
      properties:
        articles:
          type: integer
          description: How many of the files were articles.
          minimum: 0
    Escalation:
      type: object
      required:
      - id
      - conversation_id
      - project
      - status
      - agent
      - reason
      - priority
      - tags
      - skills
      - context
      - metadata
      - user_info
      - unread
      - decisions
      - created_at
      - due_at
      properties:
        agent:
          type: string
          description: The agent that escalated.
        claimed_by:
          type:
          - string
          - 'null'
          description: The name that the customer sees.
        connection:
          type:
          - string
          - 'null'
          description: The outside desk that is told, if there is one.
        context:
          type: object
          description: The agent's `context_for_human`. A list has tokens for all protected values.
          additionalProperties: true
        conversation_id:
          type: string
        created_at:
          type: string
          format: date-time
        decision:
          type:
          - string
          - 'null'
        decisions:
          type: array
          items:
            type: string
          description: The decisions that the agent tests for. Any other can be given too.
        due_at:
          type: string
          format: date-time
        holder:
          oneOf:
          - $ref: '#/components/schemas/Identity'
            description: The credential that has claimed it.
          - type: 'null'
        id:
          type: string
        metadata:
          type: object
          additionalProperties: true
        priority:
          type: string
          description: low, medium, high or critical.
        project:
          type: string
        queue:
          type:
          - string
          - 'null'
        reason:
          type: string
        resolved_at:
          type:
          - string
          - 'null'
          format: date-time
        resolved_by:
          oneOf:
          - $ref: '#/components/schemas/Identity'
            description: Null if the customer withdrew it.
          - type: 'null'
        routing_priority:
          type:
          - number
          - 'null'
          format: double
        skills:
          type: array
          items:
            type: string
        status:
          $ref: '#/components/schemas/Stage'
        tags:
          type: array
          items:
            type: string
        unread:
          type: integer
          format: int32
          description: How many of the customer's messages are not marked as read, up to 100.
        user_id:
          type:
          - string
          - 'null'
          description: The customer, as your backend named them.
        user_info:
          type: object
          additionalProperties: true
    EscalationOutcome:
      type: object
      description: What followed a decision.
      required:
      - agent
      - status
      - messages
      - tool_calls
      - unmatched
      properties:
        agent:
          type: string
          description: The agent that had the conversation next.
        messages:
          type: array
          items:
            $ref: '#/components/schemas/Message'
          description: What the escalating agent told the customer, unless it keeps its messages from the desk.
        status:
          $ref: '#/components/schemas/Status'
        tool_calls:
          type: array
          items:
            $ref: '#/components/schemas/OutcomeCall'
        unmatched:
          type: boolean
          description: No `on_human_complete` rule took the decision, so a side effect that waited for it was dropped.
    Export:
      type: object
      required:
      - user_id
      - memory
      - conversations
      properties:
        conversations:
          type: array
          items:
            $ref: '#/components/schemas/ExportedConversation'
        memory:
          type: array
          items:
            $ref: '#/components/schemas/Remembered'
        user_id:
          type: string
    ExportedConversation:
      allOf:
      - $ref: '#/components/schemas/Conversation'
      - type: object
        required:
        - messages
        - values
        - escalations
        - traces
        properties:
          escalations:
            type: array
            items:
              $ref: '#/components/schemas/Escalation'
          messages:
            type: array
            items:
              $ref: '#/components/schemas/TranscriptItem'
          thread:
            type:
            - string
            - 'null'
            description: Your name for its thread, if it has one.
          traces:
            type: array
            items:
              $ref: '#/components/schemas/TraceEvent'
          values:
            type: object
            description: What its agents hold, and what your backend said about it.
            additionalProperties: true
    FailedSave:
      type: object
      required:
      - at
      - reason
      - diagnostics
      properties:
        at:
          type: string
          format: date-time
        diagnostics:
          type: array
          items:
            $ref: '#/components/schemas/Diagnostic'
        reason:
          type: string
    FieldError:
      type: object
      required:
      - field
      - message
      properties:
        field:
          type: string
        message:
          type: string
    FileChange:
      type: object
      required:
      - path
      - status
      - hunks
      properties:
        hunks:
          type: array
          items:
            type: array
            items:
              $ref: '#/components/schemas/DiffLine'
          description: Each run of changed lines, with three lines around it.
        path:
          type: string
        status:
          type: string
          description: added, removed or changed.
    Finding:
      type: object
      required:
      - ok
      - text
      properties:
        ok:
          type: boolean
        text:
          type: string
    Gap:
      type: object
      required:
      - turn
      - reason
      properties:
        reason:
          type: string
        turn:
          type: integer
          format: int32
    Identity:
      type: object
      description: Who is behind a credential. A key's sessions and tokens have the key's identity.
      required:
      - id
      - name
      properties:
        id:
          type: string
          description: '`key_...`, or `person_...` after single sign-on. The same at every sign-in. Claims and the audit log hold it.'
        name:
          type: string
          description: What colleagues see.
    IdentityProvider:
      type: object
      required:
      - issuer
      - client_id
      - has_client_secret
      - redirect_uri
      - scopes
      - groups_claim
      - roles
      - updated_at
      properties:
        client_id:
          type: string
        groups_claim:
          type: string
        has_client_secret:
          type: boolean
        issuer:
          type: string
        redirect_uri:
          type: string
        roles:
          $ref: '#/components/schemas/RoleGroups'
        scopes:
          type: array
          items:
            type: string
        updated_at:
          type: string
          format: date-time
    Limits:
      type: object
      description: Null is no limit.
      properties:
        concurrent_turns:
          type:
          - integer
          - 'null'
          format: int64
        connections:
          type:
          - integer
          - 'null'
          format: int64
        requests_per_second:
          type:
          - integer
          - 'null'
          format: int64
        tokens_per_day:
          type:
          - integer
          - 'null'
          format: int64
    List_ApiKey:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/ApiKey'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    List_AuditEntry:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/AuditEntry'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    List_DeskMessage:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/DeskMessage'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    List_Escalation:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Escalation'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    List_ListedConversation:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/ListedConversation'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    List_Model:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Model'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    List_ModelCall:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/ModelCall'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    List_Secret:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Secret'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    List_TraceEvent:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/TraceEvent'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    List_TranscriptItem:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/TranscriptItem'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    List_TurnSummary:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/TurnSummary'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    List_Version:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Version'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    List_VersionStanding:
      type: object
      required:
      - data
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/VersionStanding'
        next_cursor:
          type:
          - string
          - 'null'
          description: Null on the last page. A page of large items may be short without being the last.
    ListedConversation:
      allOf:
      - $ref: '#/components/schemas/Conversation'
      - type: object
        properties:
          preview:
            type:
            - string
            - 'null'
            description: |-
              Up to 200 characters of the message that `q` found, or else of the first after the greeting. Protected values
              appear as tokens.
    MarkdownKind:
      type: string
      enum:
      - text
      - paragraph
      - heading
      - quote
      - list
      - numbered_list
      - item
      - emphasis
      - strong
      - strikethrough
      - code
      - code_block
      - link
      - rule
      - table
      - row
      - header_cell
      - cell
    MarkdownNode:
      type: object
      required:
      - type
      properties:
        children:
          type: array
          items:
            $ref: '#/components/schemas/MarkdownNode'
        href:
          type:
          - string
          - 'null'
          description: Of a `link`. It is always `http`, `https`, `mailto` or `tel`.
        start:
          type:
          - integer
          - 'null'
          format: int64
          description: The first number of a `numbered_list`.
          minimum: 0
        text:
          type:
          - string
          - 'null'
          description: Of a `text` node. Show it as text, with its line breaks.
        type:
          $ref: '#/components/schemas/MarkdownKind'
    Message:
      type: object
      required:
      - role
      - agent
      - text
      properties:
        actions:
          type: array
          items:
            $ref: '#/components/schemas/Action'
          description: Controls to show. Answer with `action`, or with a label as `text`.
        agent:
          type: string
        formats:
          type: object
          description: The same reply in other formats, such as `markdown`.
          additionalProperties:
            type: string
          propertyNames:
            type: string
        role:
          $ref: '#/components/schemas/Speaker'
        sensitive:
          type: boolean
          description: The message asks for a sensitive value, so the input should be masked.
        text:
          type: string
        tree:
          type: array
          items:
            $ref: '#/components/schemas/MarkdownNode'
          description: The reply's Markdown, parsed and safe to draw. Without it, `text` says it all.
    Missing:
      type: object
      required:
      - kind
      - message
      properties:
        kind:
          type: string
          description: url, file, model, secret or embeddings.
        message:
          type: string
    Model:
      type: object
      required:
      - name
      - model
      - has_api_key
      properties:
        has_api_key:
          type: boolean
          description: Setting the model again replaces its key too.
        model:
          type: string
        name:
          type: string
        prices:
          oneOf:
          - $ref: '#/components/schemas/Prices'
          - type: 'null'
        url:
          type:
          - string
          - 'null'
    ModelCall:
      type: object
      required:
      - number
      - turn
      - agent
      - exact
      properties:
        agent:
          type: string
        exact:
          type: boolean
          description: Whether `request` has the hash of the one that was sent. An upgrade of Baton can change its wording.
        number:
          type: integer
          description: Its place among the conversation's model calls, from 0.
          minimum: 0
        reply:
          type:
          - object
          - 'null'
          description: '`text` and `calls`, or an `error`. Null once a `transient` value has been erased, with the recording.'
          additionalProperties: true
        request:
          type:
          - object
          - 'null'
          description: '`system`, `messages`, `tools` and the settings, in one form for all providers. Null when it cannot be made again.'
          additionalProperties: true
        trace:
          type:
          - object
          - 'null'
          description: The data of its `llm_call` trace event, with the model, the tokens and the time. Null in a turn that failed.
          additionalProperties: true
        turn:
          type: integer
          format: int32
    ModelSettings:
      type: object
      required:
      - model
      properties:
        api_key:
          type:
          - string
          - 'null'
        model:
          type: string
          description: '`provider/name`, where the provider is openai, openai-responses, anthropic, gemini, azure, bedrock or vertex.'
        prices:
          oneOf:
          - $ref: '#/components/schemas/Prices'
          - type: 'null'
        url:
          type:
          - string
          - 'null'
          description: A base URL, when it is not the provider's own.
      additionalProperties: false
    ModelTest:
      type: object
      required:
      - findings
      properties:
        findings:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
          description: They end at the first that is not `ok`, which says what to do.
    ModelTraffic:
      type: object
      description: What one agent has used of one model.
      required:
      - model
      - agent
      - calls
      - input_tokens
      - cached_tokens
      - output_tokens
      properties:
        agent:
          type: string
        cached_tokens:
          type: integer
          format: int64
          minimum: 0
        calls:
          type: integer
          format: int64
          minimum: 0
        cost:
          type:
          - number
          - 'null'
          format: double
          description: Null when the model has no prices.
        input_tokens:
          type: integer
          format: int64
          minimum: 0
        model:
          type: string
        output_tokens:
          type: integer
          format: int64
          minimum: 0
    NewConversation:
      type: object
      required:
      - project
      properties:
        agent:
          type:
          - string
          - 'null'
          description: One of the project's `entry_points`.
        channel:
          type:
          - string
          - 'null'
        handoff:
          type:
          - object
          - 'null'
          description: The handoff object for `agent`, checked against its schema.
          additionalProperties: true
        language:
          type:
          - string
          - 'null'
          description: A BCP 47 tag.
        metadata:
          type:
          - object
          - 'null'
          description: Read in ABL as `_metadata.NAME`.
          additionalProperties: true
        project:
          type: string
        timezone:
          type:
          - string
          - 'null'
          description: An IANA zone name.
        user_id:
          type:
          - string
          - 'null'
          description: Your own opaque id for the end user. It scopes their persistent memory, and is stored as given.
        values:
          type:
          - object
          - 'null'
          description: Fills the entry agent's variables.
          additionalProperties: true
      additionalProperties: false
    NewDeskMessage:
      type: object
      required:
      - text
      properties:
        name:
          type:
          - string
          - 'null'
          description: The name in the claim, unless set.
        text:
          type: string
      additionalProperties: false
    NewKey:
      type: object
      required:
      - role
      properties:
        name:
          type:
          - string
          - 'null'
          description: What the key is for.
        role:
          $ref: '#/components/schemas/Role'
      additionalProperties: false
    NewMessage:
      type: object
      description: Either `text` or `action`.
      properties:
        action:
          oneOf:
          - $ref: '#/components/schemas/ChosenAction'
          - type: 'null'
        answers_turn:
          type:
          - integer
          - 'null'
          format: int32
          description: |-
            The last turn that the customer had seen when they wrote this. If an agent has replied since, the message is
            refused with `stale_answer`.
          minimum: 0
        text:
          type:
          - string
          - 'null'
          maxLength: 32000
          minLength: 1
      additionalProperties: false
    NewReplay:
      type: object
      required:
      - files
      properties:
        conversations:
          type:
          - array
          - 'null'
          items:
            type: string
          description: The ids of the conversations. Without them, the newest are taken.
        files:
          type: object
          description: The changed project, as a deploy takes it.
          additionalProperties:
            type: string
          propertyNames:
            type: string
        limit:
          type:
          - integer
          - 'null'
          description: How many of the newest, 100 unless set.
          maximum: 1000
          minimum: 1
        version:
          type:
          - integer
          - 'null'
          format: int32
          description: Take only conversations of this version.
      additionalProperties: false
    NewToken:
      type: object
      properties:
        ttl_seconds:
          type:
          - integer
          - 'null'
          format: int32
          description: An hour unless set.
          maximum: 86400
          minimum: 1
      additionalProperties: false
    OutcomeCall:
      type: object
      required:
      - tool
      - success
      properties:
        success:
          type: boolean
        tool:
          type: string
    Place:
      type: object
      required:
      - message
      - file
      - line
      - column
      properties:
        column:
          type: integer
          minimum: 0
        file:
          type: string
        line:
          type: integer
          minimum: 0
        message:
          type: string
    Prices:
      type: object
      description: What a million tokens cost, in one currency for all of the tenant's models.
      required:
      - input
      - output
      properties:
        cache_write:
          type:
          - number
          - 'null'
          format: double
          description: Input that is written to that cache. The same as `input` unless set.
        cached:
          type:
          - number
          - 'null'
          format: double
          description: Input that is read from the provider's cache. The same as `input` unless set.
        input:
          type: number
          format: double
        output:
          type: number
          format: double
      additionalProperties: false
    Problem:
      type: object
      description: An RFC 9457 problem document.
      required:
      - type
      - title
      - status
      - code
      - detail
      - request_id
      properties:
        code:
          type: string
          description: Names the cause, and never changes.
        detail:
          type: string
        diagnostics:
          type: array
          items:
            $ref: '#/components/schemas/Diagnostic'
          description: Why a project does not compile.
        errors:
          type: array
          items:
            $ref: '#/components/schemas/FieldError'
          description: Each field at fault.
        request_id:
          type: string
          description: The same as the `X-Request-Id` header. The server's log has it too.
        status:
          type: integer
          format: int32
          minimum: 0
        title:
          type: string
        type:
          type: string
    Project:
      allOf:
      - $ref: '#/components/schemas/Version'
      - type: object
        required:
        - entry
        - agents
        - routes
        - diagnostics
        - missing
        properties:
          agents:
            type: array
            items:
              type: string
          diagnostics:
            type: array
            items:
              $ref: '#/components/schemas/Diagnostic'
          entry:
            type: string
          failed_save:
            oneOf:
            - $ref: '#/components/schemas/FailedSave'
              description: Under `baton dev`, why the files as they were last saved are not what is running.
            - type: 'null'
          missing:
            type: array
            items:
              $ref: '#/components/schemas/Missing'
            description: What it needs and does not have now.
          routes:
            type: array
            items:
              $ref: '#/components/schemas/Route'
    ProjectQueue:
      type: object
      required:
      - project
      - open
      - claimed
      - mine
      - overdue
      properties:
        claimed:
          type: integer
          format: int64
        mine:
          type: integer
          format: int64
          description: Of those claimed, the ones that you hold.
        open:
          type: integer
          format: int64
        overdue:
          type: integer
          format: int64
        project:
          type: string
    ProviderSettings:
      type: object
      required:
      - issuer
      - client_id
      - redirect_uri
      - roles
      properties:
        client_id:
          type: string
        client_secret:
          type:
          - string
          - 'null'
          description: Left out, the stored one stays, if the issuer and the client id do. An empty one is none.
        groups_claim:
          type:
          - string
          - 'null'
          description: The claim that lists a person's groups, or a path such as `realm_access.roles`. `groups` unless set.
        issuer:
          type: string
          description: Exactly as the provider's `/.well-known/openid-configuration` gives it.
        redirect_uri:
          type: string
          description: The server's address as people reach it, then `/console/sso/` and the tenant's name.
        roles:
          $ref: '#/components/schemas/RoleGroups'
        scopes:
          type:
          - array
          - 'null'
          items:
            type: string
          description: Asked for beside `openid`. `profile` and `email` unless set.
      additionalProperties: false
    Queue:
      type: object
      required:
      - projects
      - revision
      properties:
        projects:
          type: array
          items:
            $ref: '#/components/schemas/ProjectQueue'
          description: Each project that has unresolved cases.
        revision:
          type: string
          description: Changes when an unresolved case does, so the lists need be read again only then.
    ReadMark:
      type: object
      properties:
        through:
          type:
          - integer
          - 'null'
          format: int32
          description: The `number` of the last message that was read. All of them, unless set.
          minimum: 0
      additionalProperties: false
    Remembered:
      type: object
      required:
      - project
      - path
      - value
      properties:
        path:
          type: string
        project:
          type: string
        value: {}
    Replay:
      type: object
      required:
      - conversations
      properties:
        conversations:
          type: array
          items:
            $ref: '#/components/schemas/ReplayedConversation'
    ReplayedConversation:
      type: object
      required:
      - id
      - version
      - turns
      - differences
      - assumed_turns
      properties:
        assumed_turns:
          type: array
          items:
            type: integer
            format: int32
          description: Turns in which a model or a remote agent is asked something else than it was, and its old answer was assumed.
        differences:
          type: array
          items:
            $ref: '#/components/schemas/Difference'
        id:
          type: string
        turns:
          type: integer
          description: How many turns were compared.
          minimum: 0
        uncovered:
          oneOf:
          - $ref: '#/components/schemas/Gap'
            description: Where the recording gave out.
          - type: 'null'
        version:
          type: integer
          format: int32
    Reply:
      type: object
      required:
      - turn
      - agent
      - status
      - messages
      properties:
        agent:
          type: string
          description: The agent that has the conversation now.
        messages:
          type: array
          items:
            $ref: '#/components/schemas/Message'
        status:
          $ref: '#/components/schemas/Status'
        turn:
          type: integer
          format: int32
    Resolution:
      type: object
      required:
      - decision
      properties:
        decision:
          type: string
          description: What `on_human_complete` tests, in any letter case. The case lists its `decisions`.
        fields:
          type:
          - object
          - 'null'
          description: Values for variables that the agent declares.
          additionalProperties: true
      additionalProperties: false
    Resolved:
      allOf:
      - $ref: '#/components/schemas/EscalationOutcome'
      - type: object
        required:
        - turn
        properties:
          turn:
            type: integer
            format: int32
    Retirement:
      type: object
      properties:
        escalate:
          type:
          - boolean
          - 'null'
          description: Give its open conversations to the desk, instead of ending them.
      additionalProperties: false
    Role:
      type: string
      enum:
      - chat
      - desk
      - operator
      - admin
    RoleGroups:
      type: object
      description: The groups that give each role. A person in none of them cannot sign in.
      properties:
        admin:
          type: array
          items:
            type: string
          default: []
        desk:
          type: array
          items:
            type: string
          default: []
        operator:
          type: array
          items:
            type: string
          default: []
      additionalProperties: false
    Route:
      type: object
      required:
      - from
      - to
      - kind
      properties:
        from:
          type: string
        kind:
          type: string
          description: handoff, return (a handoff that comes back), remote or delegate.
        to:
          type: string
    RouteTraffic:
      type: object
      required:
      - from
      - to
      - count
      properties:
        count:
          type: integer
          format: int64
          minimum: 0
        from:
          type: string
        to:
          type: string
    RunAgentInput:
      type: object
      description: Its other fields are ignored.
      required:
      - threadId
      - runId
      - messages
      properties:
        forwardedProps:
          description: The protocol allows any JSON here. Of an object, `answers_turn` is read.
        messages:
          type: array
          items:
            $ref: '#/components/schemas/ClientMessage'
        runId:
          type: string
        threadId:
          type: string
    Secret:
      type: object
      required:
      - name
      - updated_at
      properties:
        name:
          type: string
        updated_at:
          type: string
          format: date-time
    SecretValue:
      type: object
      required:
      - value
      properties:
        value:
          type: string
      additionalProperties: false
    SeenMessage:
      type: object
      required:
      - turn
      - role
      - agent
      - text
      - crossed
      properties:
        agent:
          type: string
        crossed:
          type: boolean
          description: It came from another agent's thread.
        role:
          type: string
          description: user, assistant, human or tool.
        text:
          type: string
          description: As a model reads it. For a tool, the call and its result as JSON.
        turn:
          type: integer
          format: int32
    ServerSentEvent:
      type: object
      description: One event of a stream.
      properties:
        data:
          type:
          - string
          - 'null'
          description: JSON text.
        id:
          type:
          - string
          - 'null'
          description: The event's `cursor`.
    Session:
      type: object
      required:
      - role
      - tenant
      - identity
      - csrf_token
      - expires_at
      properties:
        csrf_token:
          type: string
          description: Send it as `X-CSRF-Token` with every method but GET.
        expires_at:
          type: string
          format: date-time
        identity:
          $ref: '#/components/schemas/Identity'
        role:
          $ref: '#/components/schemas/Role'
        tenant:
          type: string
    SignInFinish:
      type: object
      required:
      - tenant
      - ticket
      - code
      - state
      properties:
        code:
          type: string
          description: From the query of that address.
        state:
          type: string
          description: From the same.
        tenant:
          type: string
          description: The one in the address that the provider sent the browser back to.
        ticket:
          type: string
      additionalProperties: false
    SignInStart:
      type: object
      required:
      - tenant
      properties:
        tenant:
          type: string
      additionalProperties: false
    SignInTicket:
      type: object
      required:
      - url
      - ticket
      properties:
        ticket:
          type: string
          description: Keep it in that browser tab. It finishes this sign-in, within 15 minutes.
        url:
          type: string
          description: The provider's page, to send the browser to.
    Speaker:
      type: string
      enum:
      - user
      - assistant
      - human
    Stage:
      type: string
      enum:
      - open
      - claimed
      - resolved
    Standing:
      type: string
      enum:
      - current
      - superseded
      - retired
    Started:
      type: object
      required:
      - id
      - agent
      - status
      - messages
      properties:
        agent:
          type: string
        id:
          type: string
        messages:
          type: array
          items:
            $ref: '#/components/schemas/Message'
          description: The greeting, if the agent has one.
        status:
          $ref: '#/components/schemas/Status'
    Status:
      type: string
      enum:
      - active
      - escalated
      - completed
    ThreadAccepted:
      type: object
      required:
      - conversation_id
      - turn
      properties:
        conversation_id:
          type: string
        turn:
          type: integer
          format: int32
    ThreadMessage:
      type: object
      description: Either `text` or `action`. The fields from `user_id` on are those of a new conversation, and apply if this starts one.
      properties:
        action:
          oneOf:
          - $ref: '#/components/schemas/ChosenAction'
            description: It never starts a conversation.
          - type: 'null'
        answers_turn:
          type:
          - integer
          - 'null'
          format: int32
          description: As for a conversation's message. It is ignored when the message starts one.
          minimum: 0
        channel:
          type:
          - string
          - 'null'
        language:
          type:
          - string
          - 'null'
        metadata:
          type:
          - object
          - 'null'
          additionalProperties: {}
          propertyNames:
            type: string
        text:
          type:
          - string
          - 'null'
          description: A number picks from the last numbered choices.
          maxLength: 32000
          minLength: 1
        timezone:
          type:
          - string
          - 'null'
        user_id:
          type:
          - string
          - 'null'
        values:
          type:
          - object
          - 'null'
          additionalProperties: {}
          propertyNames:
            type: string
      additionalProperties: false
    ThreadReply:
      type: object
      required:
      - conversation_id
      - turn
      - agent
      - status
      - messages
      properties:
        agent:
          type: string
          description: The agent that has the conversation now.
        conversation_id:
          type: string
        messages:
          type: array
          items:
            $ref: '#/components/schemas/Message'
          description: With choices as numbered lines of `text`. A conversation's first reply starts with its greeting.
        status:
          $ref: '#/components/schemas/Status'
        turn:
          type: integer
          format: int32
    Token:
      type: object
      required:
      - token
      - expires_at
      properties:
        expires_at:
          type: string
          format: date-time
        token:
          type: string
    Totals:
      type: object
      required:
      - start
      - requests
      - refused
      - conversations
      - turns
      - not_understood
      - handoffs
      - failed_handoffs
      - escalations
      - errors
      - model_calls
      - model_failures
      - input_tokens
      - cached_tokens
      - output_tokens
      properties:
        cached_tokens:
          type: integer
          format: int64
          description: Of the input tokens, those that a provider read from its cache.
          minimum: 0
        conversations:
          type: integer
          format: int64
          minimum: 0
        cost:
          type:
          - number
          - 'null'
          format: double
          description: Of the models that have prices. Null when none was called.
        errors:
          type: integer
          format: int64
          description: Turns in which a model, a tool, a handoff or the turn itself failed.
          minimum: 0
        escalations:
          type: integer
          format: int64
          minimum: 0
        failed_handoffs:
          type: integer
          format: int64
          description: Handoffs that failed, timed out, or were rejected or blocked.
          minimum: 0
        handoffs:
          type: integer
          format: int64
          description: Handoffs and delegations that went through.
          minimum: 0
        input_tokens:
          type: integer
          format: int64
          minimum: 0
        model_calls:
          type: integer
          format: int64
          minimum: 0
        model_failures:
          type: integer
          format: int64
          description: Turns in which the user got no answer, because a model failed.
          minimum: 0
        not_understood:
          type: integer
          format: int64
          description: Turns whose message fitted no route, field or option.
          minimum: 0
        output_tokens:
          type: integer
          format: int64
          minimum: 0
        refused:
          type: integer
          format: int64
          description: Answered with 429.
          minimum: 0
        requests:
          type: integer
          format: int64
          minimum: 0
        start:
          type: string
          format: date-time
        turn_ms_p50:
          type:
          - number
          - 'null'
          format: double
          description: From accepting a turn to committing it, at most a fifth too high. Null when there were none.
        turn_ms_p95:
          type:
          - number
          - 'null'
          format: double
        turn_ms_p99:
          type:
          - number
          - 'null'
          format: double
        turns:
          type: integer
          format: int64
          description: Each conversation's start counts as one.
          minimum: 0
    TraceEvent:
      type: object
      required:
      - conversation_id
      - seq
      - turn
      - at
      - type
      - agent
      - trace_id
      - data
      - cursor
      properties:
        agent:
          type: string
        at:
          type: string
          format: date-time
          description: When its turn committed.
        conversation_id:
          type: string
        cursor:
          type: string
          description: Pass it as `cursor` to get what comes after. Following live traffic this way skips nothing.
        data:
          type: object
          description: Protected values appear as tokens.
          additionalProperties: true
        seq:
          type: integer
          format: int32
          description: Counts the conversation's trace events from 1.
        trace_id:
          type: string
          description: The OpenTelemetry trace of its turn.
        turn:
          type: integer
          format: int32
        type:
          type: string
    TracePage:
      allOf:
      - $ref: '#/components/schemas/List_TraceEvent'
      - type: object
        properties:
          held_back:
            type: boolean
            description: Newer events may be waiting behind an open transaction in the database. Ask again from the last `cursor`.
          rewound:
            type: boolean
            description: |-
              The event at `cursor` was lost in a restore or a failover, and so may others that you have read. The page goes
              on with the first event since, and skips none.
    TranscriptItem:
      allOf:
      - $ref: '#/components/schemas/Message'
      - type: object
        required:
        - seq
        - turn
        - at
        properties:
          at:
            type: string
            format: date-time
          seq:
            type: integer
            format: int32
          turn:
            type: integer
            format: int32
    TurnSummary:
      type: object
      required:
      - conversation_id
      - turn
      - at
      - failures
      - cursor
      properties:
        at:
          type: string
          format: date-time
        conversation_id:
          type: string
        cursor:
          type: string
          description: Pass it as `cursor` to get what comes after.
        failures:
          type: array
          items:
            $ref: '#/components/schemas/TraceEvent'
          description: The first five events that tell of a failure.
        message:
          type:
          - string
          - 'null'
          description: The first 200 characters of the customer's message. Protected values appear as tokens.
        reply:
          type:
          - string
          - 'null'
          description: The same of the last reply.
        turn:
          type: integer
          format: int32
    TurnWebhook:
      type: object
      description: The body that the `webhook` under `[events]` gets for each turn, signed as Standard Webhooks describes.
      required:
      - type
      - timestamp
      - data
      properties:
        data:
          $ref: '#/components/schemas/TurnWebhookData'
        timestamp:
          type: string
          format: date-time
        type:
          type: string
          description: Always `turn.completed`.
    TurnWebhookData:
      type: object
      required:
      - conversation_id
      - project
      - turn
      - agent
      - status
      - is_reply
      - messages
      properties:
        agent:
          type: string
        conversation_id:
          type: string
        error:
          type:
          - string
          - 'null'
          description: The code of a turn that failed or was refused.
        is_reply:
          type: boolean
          description: It is the greeting, or answers a customer's message, so a caller who waited has had these `messages`.
        messages:
          type: array
          items:
            $ref: '#/components/schemas/Message'
          description: What agents and people said, with the customer's own values restored. A thread's have numbered choices.
        project:
          type: string
        status:
          $ref: '#/components/schemas/Status'
        thread:
          type:
          - string
          - 'null'
          description: Your name for its thread, if it has one.
        turn:
          type: integer
          format: int32
        user_id:
          type:
          - string
          - 'null'
    Upload:
      type: object
      required:
      - files
      properties:
        allow_erasure:
          type:
          - boolean
          - 'null'
          description: Lets a shorter `keep` apply to stored conversations. Without it, such a deploy gets `version_would_erase`.
        config:
          type:
          - object
          - 'null'
          description: Overrides `[config]` in baton.toml.
          additionalProperties: true
        files:
          type: object
          description: Each file's text, by its path in the project's folder.
          additionalProperties:
            type: string
          propertyNames:
            type: string
      additionalProperties: false
    Usage:
      type: object
      required:
      - limits
      - current
      - until
      - total
      - routes
      - models
      - steps
      properties:
        current:
          $ref: '#/components/schemas/Current'
        limits:
          $ref: '#/components/schemas/Limits'
        models:
          type: array
          items:
            $ref: '#/components/schemas/ModelTraffic'
        routes:
          type: array
          items:
            $ref: '#/components/schemas/RouteTraffic'
          description: The busiest first.
        steps:
          type: array
          items:
            $ref: '#/components/schemas/Totals'
        total:
          $ref: '#/components/schemas/Totals'
        until:
          type: string
          format: date-time
          description: Where the period ends.
    Version:
      type: object
      required:
      - project
      - version
      - created_at
      properties:
        created_at:
          type: string
          format: date-time
        project:
          type: string
        version:
          type: integer
          format: int32
    VersionSource:
      allOf:
      - $ref: '#/components/schemas/VersionStanding'
      - type: object
        required:
        - files
        - config
        properties:
          config:
            type: object
            description: The deploy's overrides of `[config]`.
            additionalProperties: true
          files:
            type: object
            description: Each file's text, by its path in the project's folder.
            additionalProperties:
              type: string
            propertyNames:
              type: string
    VersionStanding:
      allOf:
      - $ref: '#/components/schemas/Version'
      - type: object
        required:
        - status
        properties:
          status:
            $ref: '#/components/schemas/Standing'
    WholeEscalation:
      allOf:
      - $ref: '#/components/schemas/Escalation'
      - type: object
        required:
        - readable_kinds
        properties:
          outcome:
            oneOf:
            - $ref: '#/components/schemas/EscalationOutcome'
              description: Null until it is resolved.
            - type: 'null'
          readable_kinds:
            type: array
            items:
              type: string
            description: The kinds of protected value that its holder reads in plain form, of `name`, `email`, `phone` and `address`.
  securitySchemes:
    callback:
      type: http
      scheme: bearer
      description: The token that a remote agent was given with its callback's URL.
    key:
      type: http
      scheme: bearer
      description: An API key, with the role chat, desk, operator or admin.
    token:
      type: http
      scheme: bearer
      description: A token that opens one conversation.
tags:
- name: activity
- name: article-embeddings
- name: audit
- name: callbacks
- name: conversations
- name: escalations
- name: identity-provider
- name: keys
- name: models
- name: projects
- name: protocols
- name: secrets
- name: server
- name: session
- name: traces
- name: turns
- name: usage
- name: users
