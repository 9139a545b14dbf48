AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  hyperntm on AWS Batch: a bucket, Spot compute, a queue and a job definition.
  The queue and the job definition take the stack's name.

Parameters:
  Image:
    Type: String
    Description: The linux/amd64 image, by tag or digest, in this account's ECR or a public registry.
  DatabaseUrl:
    Type: String
    NoEcho: true
    AllowedPattern: "postgresql.+"
    Description: The URL of a PostgreSQL database that the subnets can reach.
  Vpc:
    Type: AWS::EC2::VPC::Id
  Subnets:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Subnets with a route to S3, ECR, ECS, CloudWatch Logs and Secrets Manager.
  MaxCpus:
    Type: Number
    Default: 256
    MinValue: 2
  InstanceTypes:
    Type: CommaDelimitedList
    Default: default_x86_64
    Description: Instance families of the image's architecture. The default suits every region.

Resources:
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  DatabaseSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      SecretString: !Ref DatabaseUrl

  Logs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      RetentionInDays: 30

  SecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: hyperntm workers, which accept no connections
      VpcId: !Ref Vpc

  StorePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:ListBucket  # without it a missing key returns AccessDenied
            Resource: !GetAtt Bucket.Arn
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource: !Sub ${Bucket.Arn}/*
          - Effect: Allow
            Action: s3:DeleteObject  # never a result
            Resource:
              - !Sub ${Bucket.Arn}/*runs/*/checkpoints/*
              - !Sub ${Bucket.Arn}/*runs/*/scores/*
              - !Sub ${Bucket.Arn}/*studies/*/manifest.json
              - !Sub ${Bucket.Arn}/*studies/*/errors/*
              - !Sub ${Bucket.Arn}/*studies/*/submissions/*

  # What the worker's own code may do.
  JobRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole
      ManagedPolicyArns: [!Ref StorePolicy]

  # What ECS may do to start a job: pull the image, read the secret and write logs.
  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: start-jobs
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ecr:GetAuthorizationToken  # has no resource
                Resource: "*"
              - Effect: Allow
                Action: [ecr:BatchCheckLayerAvailability, ecr:BatchGetImage, ecr:GetDownloadUrlForLayer]
                Resource: !Sub arn:${AWS::Partition}:ecr:${AWS::Region}:${AWS::AccountId}:repository/*
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref DatabaseSecret
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn

  InstanceRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ec2.amazonaws.com}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/service-role/AmazonEC2ContainerServiceforEC2Role

  InstanceProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [!Ref InstanceRole]

  Compute:
    Type: AWS::Batch::ComputeEnvironment
    Properties:
      Type: MANAGED
      ComputeResources:
        Type: SPOT
        AllocationStrategy: SPOT_PRICE_CAPACITY_OPTIMIZED
        InstanceTypes: !Ref InstanceTypes
        MinvCpus: 0
        MaxvCpus: !Ref MaxCpus
        InstanceRole: !GetAtt InstanceProfile.Arn
        SecurityGroupIds: [!Ref SecurityGroup]
        Subnets: !Ref Subnets

  Queue:
    Type: AWS::Batch::JobQueue
    Properties:
      JobQueueName: !Ref AWS::StackName
      Priority: 1
      ComputeEnvironmentOrder:
        - {Order: 1, ComputeEnvironment: !Ref Compute}
      # Without these, a job that no instance can run stays RUNNABLE and blocks the queue.
      JobStateTimeLimitActions:
        - State: RUNNABLE
          Reason: MISCONFIGURATION:JOB_RESOURCE_REQUIREMENT
          MaxTimeSeconds: 600
          Action: CANCEL
        - State: RUNNABLE
          Reason: MISCONFIGURATION:COMPUTE_ENVIRONMENT_MAX_RESOURCE
          MaxTimeSeconds: 600
          Action: CANCEL
        - State: RUNNABLE
          Reason: CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY
          MaxTimeSeconds: 14400
          Action: CANCEL

  JobDefinition:
    Type: AWS::Batch::JobDefinition
    Properties:
      JobDefinitionName: !Ref AWS::StackName
      Type: container
      ContainerProperties:
        Image: !Ref Image
        Command: [hyperntm, --help]
        JobRoleArn: !GetAtt JobRole.Arn
        ExecutionRoleArn: !GetAtt ExecutionRole.Arn
        ResourceRequirements:
          - {Type: VCPU, Value: "1"}
          - {Type: MEMORY, Value: "1792"}  # fits one job a vCPU on the c families
        ReadonlyRootFilesystem: true
        LinuxParameters:
          Tmpfs:
            - {ContainerPath: /tmp, Size: 512}
        Environment:
          - {Name: AWS_DEFAULT_REGION, Value: !Ref AWS::Region}
          - {Name: HYPERNTM_STORE, Value: !Sub "s3://${Bucket}"}
        Secrets:
          - {Name: HYPERNTM_DB, ValueFrom: !Ref DatabaseSecret}
        LogConfiguration:
          LogDriver: awslogs
          Options:
            awslogs-group: !Ref Logs

  # For whoever runs `hyperntm study`, together with StorePolicy.
  LauncherPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: batch:SubmitJob
            Resource:
              - !Ref Queue
              - !Sub arn:${AWS::Partition}:batch:${AWS::Region}:${AWS::AccountId}:job-definition/${AWS::StackName}
              - !Sub arn:${AWS::Partition}:batch:${AWS::Region}:${AWS::AccountId}:job-definition/${AWS::StackName}:*
              - !Sub arn:${AWS::Partition}:batch:${AWS::Region}:${AWS::AccountId}:job/*
          - Effect: Allow
            Action: batch:TerminateJob
            Resource: !Sub arn:${AWS::Partition}:batch:${AWS::Region}:${AWS::AccountId}:job/*
          - Effect: Allow
            Action: [batch:DescribeJobDefinitions, batch:DescribeJobQueues, batch:ListJobs]
            Resource: "*"  # these have no resources

Outputs:
  Store:
    Description: The value of HYPERNTM_STORE.
    Value: !Sub s3://${Bucket}
  WorkerSecurityGroup:
    Description: Let this group into the database.
    Value: !Ref SecurityGroup
  LauncherPolicies:
    Description: Attach both to whoever launches studies.
    Value: !Sub ${LauncherPolicy} ${StorePolicy}
