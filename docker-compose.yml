services:
  credence:
    build: .
    ports:
      - "127.0.0.1:${CREDENCE_PORT:-8000}:8000"
    environment: # passed on where they are set
      - CREDENCE_WORKERS
      - CREDENCE_MAX_QUEUE
      - CREDENCE_TIME_LIMIT
      - CREDENCE_MAX_BODY_BYTES
    init: true
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
